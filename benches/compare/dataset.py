"""A data set: its parts, their files in any format, and the check of predictions for them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from . import formats
from .formats import Table
from .process import RunError

Floats = NDArray[np.float64]

# How far below the generator's loss chance can take a model, on 50,000 unseen rows.
CHANCE = 0.005


def log_loss(labels: Floats, probabilities: Floats) -> float:
    given = np.where(labels == 1, probabilities, 1 - probabilities)
    return float(-np.log(np.maximum(given, 1e-7)).mean())


@dataclass(frozen=True)
class Part:
    rows: Table
    # The probabilities that the labels were drawn with, for generated rows.
    truth: Floats | None = None


@dataclass
class Dataset:
    """Parts are `train`, `test` and, for real data, `valid`. Files are written once, on demand."""

    name: str
    folder: Path
    fields: int
    load: Callable[[], dict[str, Part]]
    # What pairnet must be told in order to read the columns.
    flags: tuple[str, ...] = ()
    # The share of the way from a constant's loss to the generator's that a model must cover.
    least_gain: float = 0.2

    @cached_property
    def parts(self) -> dict[str, Part]:
        return self.load()

    def rows(self, part: str = "train") -> int:
        return len(self.parts[part].rows)

    def file(self, form: str, part: str = "train") -> Path:
        stem = self.name if part == "train" else f"{self.name}.{part}"
        path = self.folder / f"{stem}.{form}"
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f"{path.name}.partial")
            formats.write(partial, form, self.parts[part].rows, self.parts["train"].rows)
            partial.rename(path)
        return path

    def labels(self, part: str) -> Floats:
        return np.asarray(self.parts[part].rows["label"], dtype=np.float64)

    def constant_loss(self, part: str = "test") -> float:
        labels = self.labels(part)
        return log_loss(labels, np.full_like(labels, labels.mean()))

    def generator_loss(self, part: str = "test") -> float:
        truth = self.parts[part].truth
        return math.nan if truth is None else log_loss(self.labels(part), truth)

    def score(self, predictions: Path, part: str) -> float:
        """The checked log loss of a file with one probability on each line."""
        return self.check(self.unchecked_loss(predictions, part), part)

    def unchecked_loss(self, predictions: Path, part: str) -> float:
        """The log loss of such a file, however high."""
        try:
            probabilities = np.loadtxt(predictions, ndmin=1)
        except (OSError, ValueError) as error:
            raise RunError(f"unreadable predictions: {error}") from error
        if probabilities.shape != (self.rows(part),):
            raise RunError(f"{probabilities.size} predictions for {self.rows(part)} rows")
        if not np.all((probabilities >= 0) & (probabilities <= 1)):
            raise RunError("a prediction is not a probability")
        return log_loss(self.labels(part), probabilities)

    def check(self, loss: float, part: str) -> float:
        """Returns `loss` if it shows that the model learned, and did not see the answers."""
        constant, generator = self.constant_loss(part), self.generator_loss(part)
        gain = 0 if math.isnan(generator) else self.least_gain * (constant - generator)
        if not loss < constant - gain:
            raise RunError(f"log loss {loss:.4f} on {self.name} is not below {constant - gain:.4f}")
        if part != "train" and loss < generator - CHANCE:
            raise RunError(f"log loss {loss:.4f} on {self.name} is below the generator's")
        return loss
