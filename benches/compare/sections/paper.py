"""The paper's experiment: the time of one row against the number of values a field."""

from collections import defaultdict
from functools import partial
from importlib.metadata import version
from typing import Any

from ..bench import Bench
from ..plots import time_against_values
from ..process import Command, program
from ..report import at_least, at_most, number, paragraphs, table
from ..synthetic import Shape

FIELDS = 15
ROWS = 100_000
UNITS = ("product", "relu")
TABULATED = (1 << 8, 1 << 12, 1 << 16)
TARGETS = {"predict": 5, "learn": 20}

# The records of each line of the plots, by number of values.
Lines = dict[str, dict[int, dict[str, Any]]]


def run(bench: Bench) -> str:
    lines: Lines = defaultdict(dict)
    for record in bench.records("paper"):
        lines[f"pairnet, {record['model']}"][record["values"]] = record
    peer = Command([*program("torch_pairs"), str(FIELDS), str(ROWS)], bench.folder())
    for record in peer.run().json():
        lines[f"PyTorch {record['form']}, {record['model']}"][record["values"]] = record

    return paragraphs(
        *(_plot(bench, lines, work) for work in TARGETS),
        *(_beside_pytorch(lines, work) for work in TARGETS),
        _from_text(bench),
        f"PyTorch {version('torch')}.",
    )


def _plot(bench: Bench, lines: Lines, work: str) -> str:
    points = {
        label: {values: record[f"{work}_ns"] for values, record in records.items()}
        for label, records in lines.items()
    }
    title = f"Time to {work}: {FIELDS} fields, width 1"
    return time_against_values(bench.report, f"paper-{work}", title, points)


def _beside_pytorch(lines: Lines, work: str) -> str:
    rows = []
    for unit in UNITS:
        for values in TABULATED:
            ours = lines[f"pairnet, {unit}"][values][f"{work}_ns"]
            peer = lines[f"PyTorch sparse, {unit}"][values]
            theirs = peer[f"{work}_ns"]
            figures = [number(ours), number(theirs), f"{peer[f'{work}_batch']:,}"]
            rows.append(
                [f"`{unit}`", f"{values:,}", *figures, at_least(theirs / ours, TARGETS[work])]
            )
    header = ["N", "pairnet, ns a row", "PyTorch sparse, ns a row", "Its batch", "Times as fast"]
    return table([work.capitalize(), *header], rows)


def _from_text(bench: Bench) -> str:
    crosses = " ".join(f"--cross f{i + 1},f{(i + 1) % FIELDS + 1}" for i in range(FIELDS))
    engines = {unit: bench.pairnet.with_options(f"--unit {unit} --width 1") for unit in UNITS}
    engines["logistic"] = bench.pairnet.with_options(f"--kind logistic {crosses}")
    rows = []
    for values in TABULATED:
        shape = Shape(f"uniform{values}", FIELDS, ROWS, values, values, skew=0, least_gain=0)
        data = bench.generated(shape)
        # With so few rows for each value there is little to carry over to unseen rows.
        jobs = {
            name: partial(bench.train, engine, data, "train") for name, engine in engines.items()
        }
        each = {name: result.seconds / ROWS * 1e9 for name, result in bench.race(jobs).items()}
        row = [f"{values:,}", number(each["logistic"])]
        for unit in UNITS:
            row += [number(each[unit]), at_most(each[unit] / each["logistic"], 1.5)]
        rows.append(row)
    header = ["Train from text, N", f"Logistic with {FIELDS} crosses, ns a row"]
    return table([*header, *(x for unit in UNITS for x in (f"`{unit}`", "Of logistic"))], rows)
