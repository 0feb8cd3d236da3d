"""Loads the real tabular sets: from a file for each part, or from one that is split here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .dataset import Dataset, Part
from .formats import Column, Table

PARTS = ("train", "valid", "test")
# Where `valid` and `test` start among the shuffled rows.
CUTS = (0.7, 0.8)


@dataclass(frozen=True)
class Source:
    name: str
    # Under the folder of real data: the file of each part, or one file to be split at random.
    files: Mapping[str, str] | str
    label: str = "label"
    # The label of a positive, or the number that a positive's label is above. With `None`, labels
    # stay amounts, or if they are text, many classes.
    positive: str | float | None = "1"
    delimiter: str = ","
    # Whether a column of numbers holds quantities, or ids like a flight's number.
    quantities: bool = True
    # Columns that are no fields, since they give the label away.
    dropped: tuple[str, ...] = ()

    def present(self, root: Path) -> bool:
        files = [self.files] if isinstance(self.files, str) else self.files.values()
        return all((root / file).exists() for file in files)

    def dataset(self, root: Path, folder: Path) -> Dataset:
        if isinstance(self.files, str):
            rows = self._read(root / self.files)
            order = np.random.default_rng(0).permutation(len(rows))
            chosen = np.split(order, [int(cut * len(rows)) for cut in CUTS])
            parts = {part: Part(rows.take(x)) for part, x in zip(PARTS, chosen, strict=True)}
        else:
            parts = {part: Part(self._read(root / file)) for part, file in self.files.items()}
        return Dataset(self.name, folder, parts["train"].rows.num_columns - 1, lambda: parts)

    def log(self, root: Path) -> Table:
        """The rows of a set that is one file, in that file's order."""
        return self._read(
            root / (self.files if isinstance(self.files, str) else self.files["train"])
        )

    def _labels(self, column: Column) -> Column:
        if isinstance(self.positive, str):
            return pc.equal(column.cast(pa.string()), self.positive).cast(pa.int8())
        if self.positive is not None:
            return pc.greater(column, self.positive).cast(pa.int8())
        if pa.types.is_string(column.type):
            return pc.add(pc.index_in(column, pc.unique(column)), 1).cast(pa.int32())
        return column.cast(pa.float64())

    def _read(self, path: Path) -> Table:
        options = pyarrow.csv.ParseOptions(delimiter=self.delimiter)
        table = pyarrow.csv.read_csv(path, parse_options=options)
        columns = {"label": self._labels(table[self.label])}
        for name in table.drop_columns([self.label, *self.dropped]).column_names:
            if pa.types.is_string(table[name].type):
                # The engines' files are written without quotes.
                columns[name] = pc.replace_substring_regex(table[name], '[,"]', "_")
            else:
                columns[name] = table[name].cast(pa.float64() if self.quantities else pa.string())
        return pa.table(columns)


def _splits(name: str) -> dict[str, str]:
    return {part: f"{name}/{part}.csv.gz" for part in PARTS}


FLIGHTS = Source("flights", _splits("flights"), quantities=False)
ADULT = Source("adult", _splits("adult"), label="income", positive=">50K")
BANK = Source("bank", _splits("bank"), label="y", positive="yes", delimiter=";")
STREAM = Source("flights-stream", {"train": "flights/stream.csv.gz"}, quantities=False)
AIRLINE = Source("airline", "large/airline.csv.gz", label="delay", positive=15, quantities=False)
RETAIL = Source(
    "retail", "large/retail.csv.gz", label="discounted", quantities=False, dropped=("paid",)
)
CENSUS = Source("census", "large/census.csv.gz", label="rich")
CLAIMS = Source("claims", "large/claims.csv.gz", label="claims", positive=0)
DELAY = replace(AIRLINE, name="delay", positive=None)
PAID = replace(RETAIL, name="paid", label="paid", positive=None, dropped=("discounted",))
COUNTS = replace(CLAIMS, name="counts", positive=None)
EDUCATION = replace(CENSUS, name="education", label="education", positive=None, dropped=("rich",))
