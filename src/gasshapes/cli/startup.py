"""Sparing quick commands an import that they never use."""

import sys


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def skip_pandas() -> None:
    """Stop pyarrow from spending a third of a second on pandas, only to ask whether our arrays are its."""
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())  # type: ignore[arg-type]
    pyarrow.scalar(0)  # It looks for pandas on first use, and remembers the answer.
    sys.meta_path.remove(finder)  # type: ignore[arg-type]
