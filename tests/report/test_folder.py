"""A report replaces an earlier one, and nothing else."""

import os

import pytest

from gasshapes import InputError
from gasshapes.report.folder import check_folder, claim


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(name)


def test_only_unedited_files_of_the_earlier_report_are_removed(tmp_path):
    earlier = ["figures/old.pdf", "tables/edited.tex", "report.html"]
    claim(tmp_path, earlier)
    write(tmp_path, *earlier, "figures/mine.pdf")
    os.utime(tmp_path / "tables/edited.tex", (0, (tmp_path / "report.html").stat().st_mtime + 60))
    claim(tmp_path, ["report.html"])
    assert {path.name for path in tmp_path.rglob("[!.]*.*")} == {"edited.tex", "mine.pdf"}


def test_a_file_that_is_not_ours_is_never_replaced(tmp_path):
    write(tmp_path, "figures/figure1.pdf")
    with pytest.raises(InputError, match="not from a study"):
        claim(tmp_path, ["figures/figure1.pdf"])
    write(tmp_path, "report.html")
    with pytest.raises(InputError, match="not from a study"):
        check_folder(tmp_path)
