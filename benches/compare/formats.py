"""Writes a table in each engine's own format. A table has `label`, then its fields.

The type of a label tells what it is: `int8` for 0 or 1, `int32` for one of many classes, counted
from 1, and `float64` for an amount.
"""

import string
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

Table = Any  # pyarrow.Table
Column = Any  # pyarrow.ChunkedArray

# Vowpal Wabbit and Fwumious Wabbit know a namespace by its first letter.
NAMESPACES = string.ascii_letters

# A column with more distinct numbers than this is binned for peers that know only categories.
MOST_EXACT_NUMBERS = 256
BINS = 32

# Beyond every index in use: libffm ignores such a feature.
UNSEEN_INDEX = 1 << 24


def write(path: Path, form: str, rows: Table, training: Table) -> None:
    """Writes `rows`. Bins and feature numbers come from `training`, as they would in use."""
    WRITERS[form](path, rows, training)


def _csv(quoting: str = "none", compression: str | None = None) -> "Writer":
    def writer(path: Path, rows: Table, _training: Table) -> None:
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
        with pa.output_stream(path, compression=compression) as file:
            file.write((",".join(rows.column_names) + "\n").encode())
            pyarrow.csv.write_csv(rows, file, options)

    return writer


def _parquet(path: Path, rows: Table, _training: Table) -> None:
    columns = [rows["label"], *map(_text, rows.columns[1:])]
    pyarrow.parquet.write_table(pa.table(columns, names=rows.column_names), path)


def _vw(path: Path, rows: Table, training: Table) -> None:
    labels = rows["label"]
    is_binary = labels.type not in (pa.int32(), pa.float64())
    pieces = [pc.if_else(pc.equal(labels, 1), "1", "-1") if is_binary else _text(labels)]
    for index, name in enumerate(rows.column_names[1:]):
        values = pc.fill_null(_categories(rows[name], training[name]), "")
        pieces += [f" |{NAMESPACES[index]} ", pc.replace_substring_regex(values, "[ :|]", "_")]
    _lines(path, pieces)


def _vw_numbers(path: Path, rows: Table, _training: Table) -> None:
    """One namespace, with each column's number as the weight of a feature."""
    pieces = [pc.if_else(pc.equal(rows["label"], 1), "1", "-1"), " |a"]
    for name in rows.column_names[1:]:
        pieces += [f" {name}:", _text(rows[name])]
    _lines(path, pieces)


def _numbered(with_fields: bool) -> "Writer":
    """libffm and libsvm lines. Numbers have no gaps, which gives libffm its smallest model."""

    def writer(path: Path, rows: Table, training: Table) -> None:
        pieces, first = [_text(rows["label"])], 1
        for index, name in enumerate(rows.column_names[1:]):
            seen = pc.unique(_categories(training[name], training[name]))
            numbers = pc.add(pc.index_in(_categories(rows[name], training[name]), seen), first)
            numbers = pc.fill_null(numbers, UNSEEN_INDEX + index)
            pieces += [f" {index}:" if with_fields else " ", _text(numbers), ":1"]
            first += len(seen)
        _lines(path, pieces)

    return writer


def _categories(column: Column, training: Column) -> Column:
    if pa.types.is_floating(column.type) and len(pc.unique(training)) > MOST_EXACT_NUMBERS:
        edges = np.quantile(training.to_numpy(), np.arange(1, BINS) / BINS)
        column = pa.chunked_array([np.searchsorted(edges, column.to_numpy())])
    return _text(column)


def _text(column: Column) -> Column:
    return column.cast(pa.string())


def _lines(path: Path, pieces: Iterable[Column | str]) -> None:
    lines = pc.binary_join_element_wise(*pieces, "\n", "")
    with path.open("w") as file:
        for chunk in lines.chunks:
            file.writelines(chunk.to_pylist())


Writer = Callable[[Path, Table, Table], None]

# By file extension.
WRITERS: dict[str, Writer] = {
    "csv": _csv(),
    "csv.gz": _csv(compression="gzip"),
    "csv.zst": _csv(compression="zstd"),
    "quoted.csv": _csv(quoting="all_valid"),
    "parquet": _parquet,
    "vw": _vw,
    "numbers.vw": _vw_numbers,
    "ffm": _numbered(with_fields=True),
    "libsvm": _numbered(with_fields=False),
}
