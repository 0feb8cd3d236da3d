"""The contest on the two large generated sets, which training and prediction share."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from shutil import which

from . import engines, report
from .bench import Bench, Result
from .dataset import Dataset
from .engines import Engine
from .synthetic import F15, F39, Shape

SHAPES = (F15, F39)

# The fastest settings found that still learn. The report's method says what else was tried.
VW_LINEAR = engines.VW_LINEAR.with_options("--sgd -l 0.5")
FW_LINEAR = engines.FW_LINEAR.with_options("-l 0.1")
FW_FFM = engines.FW_FFM.with_options("-l 0.05")
LIBFFM = engines.LIBFFM.with_options("-t 1")
PEERS = (VW_LINEAR, FW_LINEAR, FW_FFM, LIBFFM)


@dataclass(frozen=True)
class Goal:
    """How many times as fast as each peer one form of pairnet is meant to be."""

    engine: Engine
    targets: Mapping[Engine, float]
    shapes: Sequence[Shape] = SHAPES


def contest(
    bench: Bench, work: Callable[[Engine, Dataset], Result], goals: Sequence[Goal], part: str
) -> str:
    """Races `work` on both shapes. `part` names the rows that its log loss is measured on."""
    ratios, figures = [], []
    for shape in SHAPES:
        data, label = bench.generated(shape), f"{shape.fields} fields"
        entered = [goal for goal in goals if shape in goal.shapes]
        field = [goal.engine for goal in entered] + [peer for peer in PEERS if peer.installed]
        results = bench.race({engine.name: partial(work, engine, data) for engine in field})

        ratios += [[label, goal.engine.name, *_ratios(goal, results)] for goal in entered]
        for name, result in results.items():
            nanoseconds = report.number(result.seconds / shape.rows * 1e9)
            figures.append([label, name, nanoseconds, report.loss(result.loss), str(result.runs)])
        figures.append([label, "A constant", "", report.loss(data.constant_loss(part)), ""])
        figures.append([label, "The generator", "", report.loss(data.generator_loss(part)), ""])

    return report.paragraphs(
        report.table(["Data", "Times as fast as", *(peer.name for peer in PEERS)], ratios),
        report.table(["Data", "Engine", "ns a row", "Log loss", "Runs"], figures),
        report.not_measured((peer.name for peer in PEERS if not peer.installed), "not on `PATH`"),
        "Vowpal Wabbit is the native `vw` on `PATH`."
        if which("vw")
        else f"Vowpal Wabbit is its Python package, {version('vowpalwabbit')}.",
    )


def _ratios(goal: Goal, results: Mapping[str, Result]) -> list[str]:
    cells = []
    for peer in PEERS:
        theirs = results[peer.name].seconds if peer.installed else math.nan
        ratio = theirs / results[goal.engine.name].seconds
        target = goal.targets.get(peer)
        cells.append(report.at_least(ratio, target) if target else report.number(ratio, "×"))
    return cells
