"""The error that users can mend, and the wording shared by its messages."""

from collections.abc import Collection, Iterable
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message is one line: the file, the cause and the next step."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Join names with commas, cutting a long list short."""
    words = [str(name) for name in names]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not one of the choices."""
    if value not in choices:
        raise InputError(f"Unknown {option} {value!r}. Choose from: {listing(choices, 20)}.")


def import_optional(module: str, needed_for: str) -> ModuleType:
    """Import a package that gasshapes does not install by default."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise InputError(f"{needed_for} needs {package}. Install it with: pip install {package}") from error
