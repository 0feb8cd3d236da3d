"""The Python package: `fit` beside the command, and `learn_one` beside Vowpal Wabbit and River."""

import os
import sys
from functools import partial
from pathlib import Path

from ..bench import ROOT, Bench, Result, notice
from ..dataset import Dataset
from ..process import Command, program
from ..report import at_most, loss, number, paragraphs, table
from ..synthetic import F15, Shape

F9 = Shape("f9", 9, rows=200_000, most=4000, least_gain=0.1)

LEARNERS = {
    "pairnet": "pairnet `learn_one`, all pairs",
    "vowpalwabbit": "Vowpal Wabbit `learn`, linear",
    "river": "River `learn_one`, logistic regression",
}


def run(bench: Bench) -> str:
    notice("Building the Python package")
    package = bench.folder()
    Command(
        [sys.executable, "-m", "pip", "install", "--no-deps", "--target", package, ROOT], ROOT
    ).run()
    return paragraphs(_fit(bench, package), _learn_one(bench, package))


def _timed(call: str, data: Dataset, package: Path) -> Result:
    arguments = [*program("estimators"), call, str(data.file("csv")), str(data.file("csv", "test"))]
    search_path = {"PYTHONPATH": f"{package}{os.pathsep}{ROOT / 'benches'}"}
    found = Command(arguments, package, search_path).run().json()
    return Result(found["seconds"], data.check(found["loss"], "test"))


def _fit(bench: Bench, package: Path) -> str:
    data = bench.generated(F15)
    jobs = {
        "`pairnet train` on the CSV file": partial(bench.train, bench.pairnet, data),
        "`fit` on its pandas frame, `shuffle=False`": partial(_timed, "fit", data, package),
    }
    command, fit = bench.race(jobs).values()
    rows = [
        [name, number(result.seconds, " s"), ratio, loss(result.loss)]
        for name, result, ratio in zip(
            jobs, (command, fit), ("", at_most(fit.seconds / command.seconds, 1)), strict=True
        )
    ]
    return table([f"{F15.rows:,} rows of 15 fields", "Time", "Of the command's", "Log loss"], rows)


def _learn_one(bench: Bench, package: Path) -> str:
    data, rows = bench.generated(F9), []
    jobs = {call: partial(_timed, call, data, package) for call in LEARNERS}
    for call, result in bench.race(jobs).items():
        each = result.seconds / F9.rows * 1e6
        time = at_most(each, 2, " µs") if call == "pairnet" else number(each, " µs")
        rows.append([LEARNERS[call], time, loss(result.loss)])
    return table(["One row of 9 fields", "Time", "Log loss"], rows)
