"""Whatever users hold their rows in, as one of three things: files, an Arrow table or a matrix."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import scipy.sparse
from numpy.typing import NDArray

from . import _native
from ._native import name_key

FilePath: TypeAlias = str | os.PathLike[str]

#: A column's name, or for data whose columns have none its position from 0.
Column: TypeAlias = str | int

_LISTS = (list, tuple, set, np.ndarray)


class DataWarning(UserWarning):
    """Something in the data that the command would have pointed out."""


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, DataWarning, stacklevel=3)


@dataclass(init=False)
class Files:
    """Files or folders that are read as one stream, with the command's reading options."""

    paths: list[FilePath]

    def __init__(
        self,
        *paths: FilePath,
        format: str | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        no_header: bool = False,
        columns: Sequence[str] = (),
        skip_bad_rows: bool = False,
        label_file: FilePath | None = None,
    ) -> None:
        self.paths = list(paths)
        self.format = format
        self.delimiter = delimiter
        self.decimal = decimal
        self.no_header = no_header
        self.columns = list(columns)
        self.skip_bad_rows = skip_bad_rows
        self.label_file = label_file


@dataclass(frozen=True)
class Frame:
    """Rows in memory, with their columns yet to be converted."""

    #: `None` if the columns are known only by their positions.
    names: list[str] | None
    columns: Sequence[Any]
    rows: int
    #: The same columns as one block of numbers, if they came so.
    matrix: NDArray[Any] | None = None
    #: Whether the names are integers written out, which may also stand for positions.
    has_integer_names: bool = False

    def table(self, names: Sequence[str], needed: Iterable[str] | None = None) -> pa.Table:
        """The columns under these names. Any but the `needed` ones may hold anything."""
        keys = {name_key(name) for name in (names if needed is None else needed)}
        arrays = []
        for name, column in zip(names, self.columns, strict=True):
            try:
                arrays.append(to_arrow(column) if name_key(name) in keys else pa.nulls(self.rows))
            except (TypeError, ValueError) as error:
                error.add_note(f"in column {name!r}")
                raise
        return pa.table(arrays, names=list(names))

    def take(self, name: Any) -> tuple["Frame", Any]:
        """Splits off the column of this name. Anything but a name stands for itself."""
        if not isinstance(name, str):
            return self, name
        names = self.names or []
        at = _native.column_position(names, name)
        columns = [*self.columns[:at], *self.columns[at + 1 :]]
        rest = replace(self, names=names[:at] + names[at + 1 :], columns=columns)
        return rest, self.columns[at]


def is_integer(label: object) -> bool:
    return isinstance(label, int | np.integer) and not isinstance(label, bool)


def numbered(count: int) -> list[str]:
    """The names that the command gives to the columns of a file without a header."""
    return [str(number) for number in range(1, count + 1)]


def read(X: Any, *, densify: bool) -> Files | Frame:
    if isinstance(X, Files):
        return X
    if isinstance(X, str | os.PathLike):
        return Files(X)
    if isinstance(X, list | tuple) and X and all(isinstance(path, Path) for path in X):
        return Files(*X)
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        if other := next((row for row in X if row.keys() != X[0].keys()), None):
            raise ValueError(f"the rows' keys differ: {list(X[0])} and {list(other)}")
        return _of_columns(list(X[0]), [[row[key] for row in X] for key in X[0]])
    if scipy.sparse.issparse(X):
        if not densify:
            raise TypeError(
                "a sparse matrix is not supported: this model learns from the categories "
                "themselves, so pass the columns as they were before one-hot encoding"
            )
        return _of_array(X.astype(np.float32).toarray())
    if isinstance(X, Mapping) or (hasattr(X, "iloc") and X.ndim == 2):
        return _of_columns(list(X.keys()), [column for _, column in X.items()])
    if hasattr(X, "get_columns"):
        # Polars would export a column of Python objects as their addresses.
        return _of_columns(X.columns, X.get_columns())
    if hasattr(X, "__arrow_c_stream__") and len(getattr(X, "shape", "..")) == 2:
        table = pa.table(X)
        return Frame(table.column_names, table.columns, table.num_rows)
    if not hasattr(X, "__len__") and not hasattr(X, "__array__"):
        raise TypeError(f"the data must be a table, an array or a path, not {type(X).__name__}")
    # A list keeps each cell's type: NumPy would make text or floats of them all.
    return _of_array(np.asarray(X, dtype=object if isinstance(X, list | tuple) else None))


def split_eval_set(eval_set: Any) -> tuple[Any, Any]:
    """Its rows, and their labels unless those are among them."""
    if isinstance(eval_set, list) and eval_set and isinstance(eval_set[0], tuple):
        if len(eval_set) > 1:
            raise ValueError(f"eval_set takes one (X, y), not {len(eval_set)}")
        (eval_set,) = eval_set
    if not isinstance(eval_set, tuple):
        return eval_set, None
    if len(eval_set) != 2:
        raise ValueError(f"eval_set is (X, y), not a tuple of {len(eval_set)}")
    return eval_set


def _of_columns(labels: list[Any], columns: list[Any]) -> Frame:
    if not columns:
        raise ValueError("the data has no columns")
    if any(isinstance(column, str) or not hasattr(column, "__len__") for column in columns):
        raise TypeError("a dict of data holds a list for each column; for one row, see learn_one")
    names = list(map(str, labels))
    return Frame(names, columns, len(columns[0]), has_integer_names=all(map(is_integer, labels)))


def _of_array(array: NDArray[Any]) -> Frame:
    if array.dtype.names and array.ndim == 1:
        return _of_columns(list(array.dtype.names), [array[name] for name in array.dtype.names])
    if array.ndim != 2:
        raise ValueError(
            f"the data must be a table or have 2 dimensions, not {array.ndim}. Reshape your data, "
            "with reshape(-1, 1) for one column or reshape(1, -1) for one row. For several files, "
            "see pairnet.Files"
        )
    if array.shape[1] == 0:
        raise ValueError(f"0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    return Frame(None, list(array.T), len(array), array if array.dtype.kind in "biuf" else None)


def to_arrow(column: Any) -> pa.Array | pa.ChunkedArray:
    """One column. No number in it changes its type, since that could change its spelling."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    dtype = getattr(column, "dtype", np.dtype(object))
    if hasattr(dtype, "is_object"):
        # It is a series of Polars.
        return _of_objects(column) if dtype.is_object() else pa.chunked_array(column)
    if hasattr(dtype, "categories"):
        codes = np.asarray(getattr(column, "cat", column).codes)
        indices = pa.array(codes, mask=codes < 0)
        return pa.DictionaryArray.from_arrays(indices, _whole(to_arrow(dtype.categories)))
    if hasattr(column, "to_arrow"):
        return column.to_arrow()
    if hasattr(dtype, "fill_value"):
        return to_arrow(np.asarray(column))
    if dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if isinstance(dtype, np.dtype) and not dtype.isnative:
        column = column.astype(dtype.newbyteorder("="))
    if dtype != np.dtype(object):
        array = pa.array(column, from_pandas=True)
        if not isinstance(array.type, pa.BaseExtensionType):
            return array
    return _of_objects(column)


def _whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _of_objects(column: Any) -> pa.Array | pa.ChunkedArray:
    """Text and lists are Arrow's to convert. It would widen or refuse a mix of other types."""
    cells = column.tolist() if hasattr(column, "tolist") else list(column)
    kinds = set(map(type, cells))
    if any(issubclass(kind, _LISTS) for kind in kinds):
        try:
            return pa.array(cells, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            lists = (cell if isinstance(cell, _LISTS) else [cell] for cell in cells)
            return pa.array(map(_native.spellings, lists), pa.large_list(pa.large_string()))
    texts = _native.spellings(cells)
    if bytes not in kinds:
        return pa.array(texts, pa.large_string())
    # Bytes need not be UTF-8, so they have no spelling as text.
    pairs = zip(cells, texts, strict=True)
    return pa.array([cell if type(cell) is bytes else text for cell, text in pairs], pa.binary())


def to_weights(sample_weight: Any, rows: int) -> NDArray[np.float32]:
    weights = np.asarray(sample_weight, dtype=np.float32)
    if weights.shape not in ((), (rows,)):
        raise ValueError(f"there are {rows} rows, but sample_weight has shape {weights.shape}")
    return np.ascontiguousarray(np.broadcast_to(weights, rows))
