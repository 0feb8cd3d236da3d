"""Log loss and training time on scikit-learn's small tables of measurements."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
from sklearn import datasets
from sklearn.model_selection import train_test_split

from .. import engines
from ..bench import Bench, Result
from ..dataset import Dataset, Part
from ..engines import Engine
from ..report import ABSENT, loss, number, table

TEST_SHARE = 0.3


def _high_digits() -> tuple[Any, Any]:
    pixels, digits = datasets.load_digits(return_X_y=True)
    return pixels, digits >= 5


# Each gives the rows' numbers and their labels.
SETS: dict[str, Callable[[], tuple[Any, Any]]] = {
    "classification": partial(
        datasets.make_classification, 20_000, 20, n_informative=10, random_state=0
    ),
    "moons": partial(datasets.make_moons, 5000, noise=0.25, random_state=0),
    "digits": _high_digits,
    "cancer": partial(datasets.load_breast_cancer, return_X_y=True),
}

# Each peer is shown at the best of these settings, judged by the figure that is reported.
PEERS: dict[Engine, list[str]] = {
    replace(engines.VW_PAIRS, form="numbers.vw"): [
        f"-l {rate} --passes {passes} --cache_file cache --holdout_off"
        for rate in (0.5, 2)
        for passes in (1, 10)
    ],
    engines.LIGHTGBM: [f"--numbers --learning-rate {rate}" for rate in (0.03, 0.1)],
    engines.SCIKIT_TREES: [""],
}


def run(bench: Bench) -> str:
    sets = [_dataset(bench, name) for name in SETS]
    field = {bench.pairnet: [""], **PEERS}
    rows = [[x.name, *(_cell(bench, x, grid, data) for data in sets)] for x, grid in field.items()]
    constants = ["A constant", *(loss(data.constant_loss()) for data in sets)]
    return table(["Log loss (training time)", *SETS], [*rows, constants])


def _dataset(bench: Bench, name: str) -> Dataset:
    numbers, labels = SETS[name]()
    columns = {f"x{index}": column for index, column in enumerate(numbers.T)}
    rows = pa.table({"label": labels.astype("int8"), **columns})
    train, test = train_test_split(range(len(rows)), test_size=TEST_SHARE, random_state=0)
    tested = Part(rows.take(test))
    parts = {"train": Part(rows.take(train)), "valid": tested, "test": tested}
    return Dataset(name, bench.cache / "data", len(columns), lambda: parts)


def _cell(bench: Bench, engine: Engine, grid: list[str], data: Dataset) -> str:
    field = map(engine.with_options, grid)
    jobs = {f"{data.name}, {x.name} {x.options}": partial(bench.train, x, data) for x in field}
    results = [result for result in bench.race(jobs).values() if result.runs]
    best = min(results, key=lambda result: result.loss, default=Result())
    return f"{loss(best.loss)} ({number(best.seconds, ' s')})" if best.runs else ABSENT
