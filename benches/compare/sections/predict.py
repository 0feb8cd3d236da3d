"""From a saved model and a text file to a file of predictions."""

from ..bench import Bench
from ..speed import FW_FFM, VW_LINEAR, Goal, contest


def run(bench: Bench) -> str:
    goal = Goal(bench.pairnet, {VW_LINEAR: 12, FW_FFM: 8})
    return contest(bench, bench.predict, [goal], part="train")
