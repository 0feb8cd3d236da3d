"""Loads the real tabular sets: a folder each, with `train`, `valid` and `test` as `.csv.gz`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .dataset import Dataset, Part
from .formats import Table


@dataclass(frozen=True)
class Source:
    name: str
    # The file of each part, under the folder of real data.
    files: Mapping[str, str]
    label: str = "label"
    positive: str = "1"
    delimiter: str = ","
    # Whether a column of numbers holds quantities, or ids like a flight's number.
    quantities: bool = True

    def present(self, root: Path) -> bool:
        return all((root / file).exists() for file in self.files.values())

    def dataset(self, root: Path, folder: Path) -> Dataset:
        parts = {part: Part(self._read(root / file)) for part, file in self.files.items()}
        return Dataset(self.name, folder, parts["train"].rows.num_columns - 1, lambda: parts)

    def _read(self, path: Path) -> Table:
        options = pyarrow.csv.ParseOptions(delimiter=self.delimiter)
        table = pyarrow.csv.read_csv(path, parse_options=options)
        positive = pc.equal(table[self.label].cast(pa.string()), self.positive)
        columns = {"label": positive.cast(pa.int8())}
        for name in table.drop_columns(self.label).column_names:
            quantity = self.quantities and not pa.types.is_string(table[name].type)
            columns[name] = table[name].cast(pa.float64() if quantity else pa.string())
        return pa.table(columns)


def _splits(name: str) -> dict[str, str]:
    return {part: f"{name}/{part}.csv.gz" for part in ("train", "valid", "test")}


FLIGHTS = Source("flights", _splits("flights"), quantities=False)
ADULT = Source("adult", _splits("adult"), label="income", positive=">50K")
BANK = Source("bank", _splits("bank"), label="y", positive="yes", delimiter=";")
STREAM = Source("flights-stream", {"train": "flights/stream.csv.gz"}, quantities=False)
