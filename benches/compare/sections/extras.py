"""The paths that are easy to leave slow, each beside plain training on the same machine."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..bench import Bench, Job, Result
from ..dataset import Dataset
from ..engines import MODEL, Engine
from ..formats import Table
from ..process import RunError
from ..report import at_least, loss, not_measured, number, paragraphs, table
from ..speed import VW_LINEAR
from ..synthetic import Shape

BACK_ENDS = ["avx512", "avx2", "neon", "wide"]
LAST_FIELDS = ["f11", "f12", "f13", "f14", "f15"]
CROSSES = "--cross f1,f2 --cross f3,f4 --cross f5,f6"
REFERENCE = "Train from CSV"
OURS_ON_VW = "Vowpal Wabbit text"

# A job, and the number of rows that it handles.
Cases = dict[str, tuple[Job, int]]


def _with_numbers(rows: Table) -> Table:
    random = np.random.default_rng(0)
    rows = rows.drop_columns(LAST_FIELDS)
    for name in LAST_FIELDS:
        rows = rows.append_column(name, pa.array(random.lognormal(3, 1, len(rows)).round(4)))
    return rows


def _with_tags(rows: Table) -> Table:
    tags = pc.binary_join_element_wise(*(rows[name].cast(pa.string()) for name in LAST_FIELDS), "+")
    return rows.drop_columns(LAST_FIELDS).append_column("tags", tags)


BASE = Shape("extras", fields=15, rows=500_000)
TINY = replace(BASE, name="extras-tiny", rows=1000, least_gain=0)
OTHER_SHAPES = {
    "5 of the fields numeric": replace(BASE, name="extras-numeric", rewrite=_with_numbers),
    "5 of the values in one multi-valued field": replace(
        BASE, name="extras-multi", rewrite=_with_tags, flags=("--multi", "tags=+")
    ),
    "16 fields": Shape("f16", fields=16, rows=500_000),
    "17 fields": Shape("f17", fields=17, rows=500_000),
    "32 fields": Shape("f32", fields=32, rows=250_000),
    "33 fields": Shape("f33", fields=33, rows=250_000),
    "100 fields": Shape("f100", fields=100, rows=100_000, least_gain=0),
}


def run(bench: Bench) -> str:
    data = bench.generated(BASE)
    back_ends = [name for name in BACK_ENDS if _available(bench, data, name)]
    cases = _training(bench, data, back_ends) | _commands(bench, data)
    results = bench.race({name: job for name, (job, _) in cases.items()})

    reference = results[REFERENCE].seconds / data.rows()
    rows = []
    for name, (_, count) in cases.items():
        result = results[name]
        each = result.seconds / count
        times = [number(result.seconds * 1e3), number(each * 1e9), number(each / reference, "×")]
        rows.append([name, f"{count:,}", *times, loss(result.loss)])
    ratio = results[VW_LINEAR.name].seconds / results[OURS_ON_VW].seconds
    return paragraphs(
        table(["Work", "Rows", "ms", "ns a row", "Of the first line", "Log loss"], rows),
        f"Speed beside Vowpal Wabbit's linear model on the same file: {at_least(ratio, 4)}.",
        not_measured((f"`{x}`" for x in BACK_ENDS if x not in back_ends), "not on this processor"),
    )


def _training(bench: Bench, data: Dataset, back_ends: list[str]) -> Cases:
    pairnet = bench.pairnet
    logistic = pairnet.variant("--kind logistic")
    engines: dict[str, Engine] = {
        REFERENCE: pairnet,
        "gzip": replace(pairnet, form="csv.gz"),
        "zstd": replace(pairnet, form="csv.zst"),
        "Standard input": replace(pairnet, piped=True),
        "Quoted cells": replace(pairnet, form="quoted.csv"),
        "Parquet": replace(pairnet, form="parquet"),
        OURS_ON_VW: replace(pairnet, form="vw"),
        VW_LINEAR.name: VW_LINEAR,
        "libffm text": replace(pairnet, form="ffm"),
        "Logistic model from CSV": logistic,
        "Logistic model from libsvm text": replace(logistic, form="libsvm"),
        "3 crosses": pairnet.with_options(CROSSES),
        **{f"Back end `{name}`": replace(pairnet, simd=name) for name in back_ends},
    }
    cases: Cases = {
        name: (partial(bench.train, engine, data), data.rows()) for name, engine in engines.items()
    }
    for name, shape in OTHER_SHAPES.items():
        cases[name] = partial(bench.train, pairnet, bench.generated(shape)), shape.rows
    cases["A small file"] = partial(bench.train, pairnet, bench.generated(TINY), "train"), TINY.rows
    return cases


def _commands(bench: Bench, data: Dataset) -> Cases:
    pairnet, file = bench.pairnet, data.file("csv")

    def reporting(key: str, *arguments: str) -> Result:
        finished = pairnet.command(bench.trained(pairnet, data), *arguments, "--json").run()
        return Result(finished.seconds, data.check(finished.json()[key], "train"))

    def explain() -> Result:
        finished = pairnet.command(bench.trained(pairnet, data), "explain", MODEL, file).run()
        if "f1" not in finished.output:
            raise RunError("the explanation names no field")
        return Result(finished.seconds)

    train = partial(reporting, "progressive_log_loss", "train", str(file))
    jobs: dict[str, Job] = {
        "Train without saving": train,
        "Resume, train and save": partial(train, "--resume", MODEL, "-o", "resumed"),
        "`predict`": partial(bench.predict, pairnet, data),
        "`eval`": partial(reporting, "log_loss", "eval", MODEL, str(file)),
        "`explain`": explain,
    }
    return {name: (job, data.rows()) for name, job in jobs.items()}


def _available(bench: Bench, data: Dataset, back_end: str) -> bool:
    """Whether pairnet says that it uses the back end when asked to."""
    folder = bench.trained(bench.pairnet, data)
    info = replace(bench.pairnet, simd=back_end).command(folder, "info", MODEL, "--json")
    try:
        return bool(info.run().json()["simd"] == back_end)
    except RunError:
        return False
