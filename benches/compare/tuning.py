"""Chooses each peer's settings for a real set, on `valid`. `tuned.json` keeps the winners."""

import itertools
import json
import math
from pathlib import Path

from . import engines
from .bench import Bench, notice
from .dataset import Dataset
from .engines import Engine
from .process import RunError

WINNERS = Path(__file__).with_name("tuned.json")


def _grid(*axes: list[str]) -> list[str]:
    return [" ".join(filter(None, choice)) for choice in itertools.product(*axes)]


def _each(flag: str, *values: float) -> list[str]:
    return [f"{flag} {value}" for value in values]


# Vowpal Wabbit's default update, and plain AdaGrad.
_VW_UPDATES = ["", "--adaptive"]
_NUMBERS = ["", "--numbers"]

GRIDS: dict[Engine, list[str]] = {
    engines.VW_LINEAR: _grid(["-b 22"], _VW_UPDATES, _each("-l", 0.1, 0.2, 0.5, 1, 2)),
    engines.VW_PAIRS: _grid(["-b 24"], _VW_UPDATES, _each("-l", 0.02, 0.05, 0.1, 0.2, 0.5, 1)),
    engines.FW_FFM: _grid(
        ["-b 22 --ffm_bit_precision 22"],
        _each("-l", 0.05, 0.2),
        _each("--ffm_learning_rate", 0.02, 0.05, 0.1, 0.2, 0.4),
        _each("--ffm_init_acc_gradient", 0.1, 1),
    ),
    engines.LIBFFM: _grid(
        ["-t 50 --auto-stop"], _each("-r", 0.1, 0.2, 0.5), _each("-l", 2e-6, 2e-5, 2e-4)
    ),
    engines.LIGHTGBM: _grid(_NUMBERS, _each("--learning-rate", 0.03, 0.1)),
    engines.CATBOOST: _grid(_NUMBERS, _each("--learning-rate", 0.1, 0.3)),
}


def tuned(bench: Bench, engine: Engine, data: Dataset) -> Engine:
    """The engine at its best. The grid is searched on request, or if no winner is known."""
    winners = json.loads(WINNERS.read_text()) if WINNERS.exists() else {}
    of_set = winners.setdefault(data.name, {})
    if bench.tune or engine.name not in of_set:
        of_set[engine.name] = _search(bench, engine, data)
        WINNERS.write_text(json.dumps(winners, indent=2, sort_keys=True) + "\n")
    return engine.with_options(of_set[engine.name])


def _search(bench: Bench, engine: Engine, data: Dataset) -> str:
    def loss(options: str) -> float:
        try:
            found = bench.train(engine.with_options(options), data, "valid").loss
        except RunError as error:
            notice(f"  {error}")  # A rate that diverges only loses.
            found = math.inf
        notice(f"  {data.name}, {engine.name}, {options}: {found:.4f}")
        return found

    best, options = min((loss(options), options) for options in GRIDS[engine])
    if math.isinf(best):
        raise RunError(f"no setting of {engine.name} works on {data.name}")
    return options
