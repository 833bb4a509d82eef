"""Amounts of memory, as people write them."""

import re

from rich.filesize import decimal

from gasshapes.errors import InputError

_PREFIXES = " kMGT"
_AMOUNT = re.compile(r"(\d+\.?\d*(?:e\d+)?|\.\d+) *(?:([kmgt])(i?))?b?", re.IGNORECASE)
_LEAST = 10**6


def parse_bytes(amount: str | float) -> int:
    """Return the bytes in a number, or in text such as "8GB", "500M" or "1.5 GiB"."""
    size = 0.0
    if match := _AMOUNT.fullmatch(str(amount).strip().replace("e+", "e")):
        number, prefix, binary = match.groups("")
        size = float(number) * (1024 if binary else 1000) ** _PREFIXES.lower().index(prefix.lower() or " ")
    if not _LEAST <= size < 1e18:
        raise InputError(f"A memory of {amount!r} is not understood, or is under 1 MB. Write it like 8GB.")
    return int(size)


def format_bytes(size: float) -> str:
    """Return a size with a decimal prefix."""
    return decimal(int(size))
