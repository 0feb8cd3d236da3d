"""Generates rows like a click log's: skewed values, separate effects and planted interactions."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from .dataset import Dataset, Part
from .formats import Column, Table

TEST_ROWS = 50_000
CHUNK_ROWS = 1 << 18

# The logit: its mean, and the standard deviations of its two sums.
BIAS = -1.2
SEPARATE_EFFECTS = 0.9
INTERACTIONS = 0.9
INTERACTION_RANK = 2


@dataclass(frozen=True)
class Shape:
    """`rows` rows of `fields` fields, with `fewest` to `most` values, spaced geometrically."""

    name: str
    fields: int
    rows: int
    fewest: int = 4
    most: int = 200_000
    # The value of rank r is drawn in proportion to r^-skew.
    skew: float = 1.1
    # Turns some fields into another kind of column, which `flags` describe to pairnet.
    rewrite: Callable[[Table], Table] = lambda table: table
    flags: tuple[str, ...] = ()
    least_gain: float = Dataset.least_gain

    def dataset(self, folder: Path) -> Dataset:
        return Dataset(self.name, folder, self.fields, self._parts, self.flags, self.least_gain)

    def _parts(self) -> dict[str, Part]:
        # Shapes that differ only in their number of rows share their effects.
        effects = np.random.default_rng([self.fields, self.most, 0])
        draws = np.random.default_rng([self.fields, self.most, 1])
        count = self.rows + TEST_ROWS
        sizes = np.geomspace(self.fewest, self.most, self.fields).round().astype(int)

        ranks = []
        logit = np.full(count, BIAS)
        for size in sizes:
            shares = np.arange(1.0, size + 1) ** -self.skew
            shares /= shares.sum()
            ranks.append(draws.choice(size, count, p=shares).astype(np.int32))
            effect = effects.normal(0, SEPARATE_EFFECTS / self.fields**0.5, size)
            logit += (effect - effect @ shares)[ranks[-1]]

        # Each field of the first half, where values recur, interacts with a later one.
        half = self.fields // 2
        for first in range(half):
            product = np.ones((count, INTERACTION_RANK))
            for index in (first, effects.integers(first + 1, half + 1)):
                factors = effects.normal(size=(sizes[index], INTERACTION_RANK))[ranks[index]]
                product *= (factors - factors.mean(axis=0)) / factors.std(axis=0)
            logit += product.sum(axis=1) * INTERACTIONS / (half * INTERACTION_RANK) ** 0.5

        truth = 1 / (1 + np.exp(-logit))
        columns = {"label": pa.array((draws.random(count) < truth).astype(np.int8))}
        for index, size in enumerate(sizes):
            words = _words(effects, size)
            columns[f"f{index + 1}"] = pa.DictionaryArray.from_arrays(ranks[index], words)
        table = self.rewrite(pa.table(columns))
        table = pa.Table.from_batches(table.to_batches(CHUNK_ROWS))
        return {
            "train": Part(table[: self.rows], truth[: self.rows]),
            "test": Part(table[self.rows :], truth[self.rows :]),
        }


def _words(random: np.random.Generator, count: int) -> Column:
    """`count` distinct values of eight hexadecimal digits."""
    numbers = random.choice(1 << 32, count, replace=False)
    return pa.array([f"{number:08x}" for number in numbers.tolist()])


F15 = Shape("f15", fields=15, rows=2_000_000)
F39 = Shape("f39", fields=39, rows=500_000)
