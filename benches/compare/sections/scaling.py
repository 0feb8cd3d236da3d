"""Ten times the rows: time should follow them, and memory only the distinct values."""

from dataclasses import replace
from functools import partial

from ..bench import Bench
from ..report import at_most, number, table
from ..synthetic import F15, Shape

# The shorter file of the second pair already has every value.
PAIRS = {
    "4 to 200,000": F15,
    "4 to 1,000, all seen early": Shape("f15-few", fields=15, rows=4_000_000, most=1000),
}


def run(bench: Bench) -> str:
    rows = []
    for label, long in PAIRS.items():
        shapes = [replace(long, name=f"{long.name}-tenth", rows=long.rows // 10), long]
        sets = [bench.generated(shape) for shape in shapes]
        jobs = {data.name: partial(bench.train, bench.pairnet, data) for data in sets}
        seconds = [result.seconds for result in bench.race(jobs).values()]
        memory = [bench.training(bench.pairnet, data).private_bytes() / 1e6 for data in sets]
        rows.append(
            [
                label,
                " → ".join(f"{shape.rows:,}" for shape in shapes),
                " → ".join(map(number, seconds)),
                at_most(seconds[1] / seconds[0], 11),
                " → ".join(map(number, memory)),
            ]
        )
    return table(["Values a field", "Rows", "Seconds", "Growth", "Peak `RssAnon`, MB"], rows)
