"""Amounts, counts and many classes on real data, beside Vowpal Wabbit and LightGBM."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from .. import engines, real
from ..bench import Bench, Result, notice
from ..dataset import Dataset, Floats
from ..engines import PREDICTIONS, Engine, VowpalWabbit
from ..process import RunError
from ..report import ABSENT, loss, not_measured, number, paragraphs, table


@dataclass(frozen=True)
class Task:
    source: real.Source
    objective: str
    # The name of its measure, and the most that pairnet should have.
    measure: str
    target: float
    # Options for pairnet alone. The peers have an exposure only as a field.
    options: str = ""


TASKS = (
    Task(real.DELAY, "regression", "RMSE", 24.3),
    Task(real.PAID, "regression", "RMSE", 2.28),
    Task(real.COUNTS, "poisson", "mean deviance", 0.290, "--exposure Exposure"),
    Task(real.EDUCATION, "multiclass", "log loss", 1.25),
)


def run(bench: Bench) -> str:
    missing = [task.source.name for task in TASKS if not task.source.present(bench.real_data)]
    if missing:
        notice(f"  SKIPPED {', '.join(missing)}: not in {bench.real_data} (see --data)")
    tasks = [task for task in TASKS if task.source.name not in missing]
    if not tasks:
        return ""
    columns = [_race(bench, task) for task in tasks]
    rows = [[name, *(_cell(column[name]) for column in columns)] for name in columns[0]]
    header = ["(training time)", *(f"{task.source.name}, {task.measure}" for task in tasks)]
    targets = ["Target for pairnet", *(f"≤ {task.target:g}" for task in tasks)]
    return paragraphs(table(header, [*rows, targets]), not_measured(missing, "no data"))


def _race(bench: Bench, task: Task) -> dict[str, Result]:
    data = task.source.dataset(bench.real_data, bench.cache / "data")
    vw_options = {
        "regression": "--loss_function squared",
        "poisson": "--loss_function poisson",
        "multiclass": "--loss_function logistic --probabilities "
        f"--oaa {int(data.labels('train').max())}",
    }[task.objective]
    field = [
        bench.pairnet.with_options(f"--objective {task.objective} {task.options}"),
        engines.VW_LINEAR.with_options(vw_options),
        engines.VW_PAIRS.with_options(vw_options),
        engines.LIGHTGBM.with_options(f"--numbers --objective {task.objective}"),
    ]
    return bench.race({x.name: partial(_train, bench, x, task, data) for x in field})


def _train(bench: Bench, engine: Engine, task: Task, data: Dataset) -> Result:
    command = bench.training(engine, data)
    seconds = command.run().seconds
    engine.predict(data, "test", command.folder).run()
    outputs = _read(command.folder / PREDICTIONS)
    if len(outputs) != data.rows("test"):
        raise RunError(f"{len(outputs)} predictions for {data.rows('test')} rows")
    if isinstance(engine, VowpalWabbit) and task.objective == "poisson":
        outputs = np.exp(outputs)
    return Result(seconds, _measure(task.objective, data.labels("test"), outputs))


def _read(path: Path) -> Floats:
    """A row of numbers for each line, less any header and Vowpal Wabbit's `class:` before each."""
    text = re.sub(r"\d+:|,", " ", path.read_text())
    lines = [line for line in text.splitlines() if not line.startswith("p(")]
    return np.loadtxt(lines, ndmin=2)


def _measure(objective: str, labels: Floats, outputs: Floats) -> float:
    if objective == "multiclass":
        own = outputs[np.arange(len(labels)), labels.astype(int) - 1]
        return float(-np.log(np.maximum(own, 1e-7)).mean())
    means = outputs[:, 0]
    if objective == "regression":
        return float(np.sqrt(np.mean((means - labels) ** 2)))
    ratios = np.where(labels > 0, labels, 1) / np.maximum(means, 1e-7)
    return float(2 * np.mean(labels * np.log(ratios) + means - labels))


def _cell(result: Result) -> str:
    return f"{loss(result.loss)} ({number(result.seconds, ' s')})" if result.runs else ABSENT
