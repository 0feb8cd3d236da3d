"""Log loss and training time on real data: pairnet's defaults beside each peer's best."""

from functools import partial

from .. import engines, real
from ..bench import Bench, Result, notice
from ..dataset import Dataset
from ..engines import PREDICTIONS, Engine, Pairnet
from ..report import ABSENT, loss, not_measured, number, paragraphs, table
from ..tuning import GRIDS, tuned

SMALL = (real.FLIGHTS, real.ADULT, real.BANK)
LARGE = (real.AIRLINE, real.RETAIL, real.CENSUS, real.CLAIMS)
SOURCES = (*SMALL, *LARGE)

# On a large set CatBoost takes minutes, so it is the only peer, and its grid is not searched.
LARGE_PEER = engines.CATBOOST.with_options("--numbers")

# The peers that can predict each row before they learn from it.
ONLINE = (engines.VW_LINEAR, engines.VW_PAIRS, engines.FW_FFM)


def run(bench: Bench) -> str:
    root, folder = bench.real_data, bench.cache / "data"
    missing = [source.name for source in (*SOURCES, real.STREAM) if not source.present(root)]
    sets = {x.name: x.dataset(root, folder) for x in SOURCES if x.name not in missing}
    if missing:
        notice(f"  SKIPPED {', '.join(missing)}: not in {root} (see --data)")
    if not sets:
        return ""

    pairnet = bench.pairnet
    ours = [pairnet, *map(pairnet.variant, ["--unit relu --width 1", "--kind logistic"])]
    peers = [peer for peer in GRIDS if peer.installed]
    columns: dict[str, dict[str, Result]] = {}
    constants = []
    for name, data in sets.items():
        is_large = any(source.name == name for source in LARGE)
        field = [*ours, *([LARGE_PEER] if is_large else (tuned(bench, x, data) for x in peers))]
        columns[name] = bench.race({x.name: partial(bench.train, x, data) for x in field})
        constants.append(loss(data.constant_loss()))

    if real.FLIGHTS.name in sets and real.STREAM.name not in missing:
        stream = real.STREAM.dataset(root, folder)
        field = [*ours, *(tuned(bench, x, sets[real.FLIGHTS.name]) for x in ONLINE if x.installed)]
        jobs = {x.name: partial(_progressive, bench, x, stream) for x in field}
        columns["flights in time order, progressive"] = bench.race(jobs)
        constants.append(loss(stream.constant_loss("train")))

    rows = [[x.name, *(_cell(results, x) for results in columns.values())] for x in (*ours, *peers)]
    return paragraphs(
        table(["Log loss (training time)", *columns], [*rows, ["A constant", *constants]]),
        not_measured((peer.name for peer in GRIDS if not peer.installed), "not on `PATH`"),
        not_measured(missing, "no data"),
    )


def _progressive(bench: Bench, engine: Engine, data: Dataset) -> Result:
    if isinstance(engine, Pairnet):
        finished = bench.training(engine, data).run()
        found = data.check(finished.json()["progressive_log_loss"], "train")
        return Result(finished.seconds, found)
    command = bench.training(engine.with_options(f"-p {PREDICTIONS}"), data)
    return Result(command.run().seconds, data.score(command.folder / PREDICTIONS, "train"))


def _cell(results: dict[str, Result], engine: Engine) -> str:
    """The lowest loss of a column is in bold."""
    result = results.get(engine.name, Result())
    if not result.runs:
        return ABSENT
    mark = "" if any(other.loss < result.loss for other in results.values()) else "**"
    return f"{mark}{loss(result.loss)}{mark} ({number(result.seconds, ' s')})"
