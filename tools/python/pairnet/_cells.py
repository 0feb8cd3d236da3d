"""The cells that the native half does not know: everything but Python's built-in scalars."""

import datetime
import decimal
import numbers
from collections.abc import Mapping, Set

import numpy as np


def simplify(cell: object) -> object:
    """A built-in scalar, a `float32`, or a list of cells with their weights.

    Where it gives text, that is what a CSV file would have.
    """
    if type(cell).__name__ in ("NAType", "NaTType"):
        return None
    match cell:
        case str():
            return cell.encode(errors="surrogateescape")
        case np.bool_():
            return bool(cell)
        case np.datetime64() | np.timedelta64() if np.isnat(cell):
            return None
        case np.datetime64():
            return str(cell)
        case np.timedelta64() | datetime.timedelta():
            return _duration(cell)
        case int() | np.integer():
            return str(int(cell))
        case np.floating():
            return cell if cell.dtype == np.float32 else float(str(cell))
        case decimal.Decimal():
            return format(cell, "f")
        case datetime.date() | datetime.time():
            return cell.isoformat()
        case Mapping() if all(isinstance(weight, numbers.Real) for weight in cell.values()):
            return list(cell.items())
        case Mapping():
            raise TypeError(
                "a cell argument must be a string, a number, a date, None, a list of those, "
                "or a dict of those with their weights"
            )
        case list() | tuple() | Set() | np.ndarray():
            return [(item, 1.0) for item in cell]
    if isinstance(cell, numbers.Complex) and not isinstance(cell, numbers.Real):
        raise ValueError("Complex data not supported")
    text = str(cell)
    if text == object.__repr__(cell):
        raise TypeError(f"a cell of type {type(cell).__name__} has no text to be known by")
    return text


def _duration(cell: np.timedelta64 | datetime.timedelta) -> str:
    """In seconds, as ISO 8601 has it."""
    if isinstance(cell, np.timedelta64):
        whole, fraction = divmod(cell, np.timedelta64(1, "s"))
        nanoseconds = int(whole) * 10**9 + int(fraction // np.timedelta64(1, "ns"))
    else:
        microseconds = cell // datetime.timedelta(microseconds=1)
        # Only pandas' subclass has nanoseconds.
        nanoseconds = microseconds * 1000 + getattr(cell, "nanoseconds", 0)
    seconds = decimal.Decimal(abs(nanoseconds)).scaleb(-9).normalize()
    return f"{'-' if nanoseconds < 0 else ''}PT{seconds:f}S"
