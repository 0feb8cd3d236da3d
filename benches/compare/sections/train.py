"""From a text file to a saved model."""

from ..bench import Bench
from ..speed import FW_FFM, FW_LINEAR, VW_LINEAR, Goal, contest
from ..synthetic import F15


def run(bench: Bench) -> str:
    pairnet = bench.pairnet
    goals = [
        Goal(pairnet, {VW_LINEAR: 5, FW_LINEAR: 1, FW_FFM: 20}),
        Goal(pairnet.variant("--width 1"), {VW_LINEAR: 8, FW_LINEAR: 2}, shapes=[F15]),
        Goal(pairnet.variant("--kind logistic"), {VW_LINEAR: 10, FW_LINEAR: 3}),
    ]
    return contest(bench, bench.train, goals, part="test")
