"""Log loss on the next period of a log, for a model that is resumed on each period in turn."""

import math
import statistics
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from .. import engines, real
from ..bench import Bench, Result, notice
from ..dataset import Dataset, Part, log_loss
from ..engines import MODEL, PREDICTIONS, Pairnet, VowpalWabbit
from ..formats import Table
from ..report import loss, not_measured, number, paragraphs, table

LOGS = {"flights": real.STREAM, "airline": real.AIRLINE, "retail": real.RETAIL}

# A log is cut into so many periods, and the first model learns from so many of them.
PERIODS = 20
FIRST_PERIODS = 10

# Each peer is shown at the best of these settings, judged by the figure that is reported.
PEERS = {
    engines.VW_LINEAR: [f"-b 22 -l {rate}" for rate in (0.1, 0.5)],
    engines.VW_PAIRS: [f"-b 24 -l {rate}" for rate in (0.1, 0.5)],
}


def run(bench: Bench) -> str:
    missing = [name for name, source in LOGS.items() if not source.present(bench.real_data)]
    if missing:
        notice(f"  SKIPPED {', '.join(missing)}: not in {bench.real_data} (see --data)")
    columns = {
        name: _column(bench, _periods(bench, name, source.log(bench.real_data)))
        for name, source in LOGS.items()
        if name not in missing
    }
    if not columns:
        return ""
    names = [bench.pairnet.name, *(peer.name for peer in PEERS), "A constant"]
    rows = zip(names, *columns.values(), strict=True)
    return paragraphs(
        table(["Next period's log loss (training time)", *columns], rows),
        not_measured(missing, "no data"),
    )


def _periods(bench: Bench, name: str, log: Table) -> list[Dataset]:
    """For each step, the rows that are new to the model as `train`, and the next ones as `test`."""
    ends = [len(log) * period // PERIODS for period in range(FIRST_PERIODS, PERIODS + 1)]
    parts = [Part(log[start:end]) for start, end in pairwise([0, *ends])]
    return [
        Dataset(
            f"{name}-period{step}",
            bench.cache / "data",
            log.num_columns - 1,
            partial(dict, train=train, test=test),
        )
        for step, (train, test) in enumerate(pairwise(parts))
    ]


def _column(bench: Bench, periods: Sequence[Dataset]) -> list[str]:
    # The losses are the same in every run, and each time is a sum of ten.
    def best(*field: Pairnet | VowpalWabbit) -> Result:
        jobs = {f"{x.name} {x.options}": partial(_follow, bench, x, periods) for x in field}
        results = [result for result in bench.race(jobs, repeats=1).values() if result.runs]
        return min(results, key=lambda result: result.loss, default=Result())

    results = [best(bench.pairnet)]
    results += [best(*map(peer.with_options, grid)) for peer, grid in PEERS.items()]
    cells = [
        loss(x.loss) + ("" if math.isnan(x.loss) else f" ({number(x.seconds, ' s')})")
        for x in results
    ]
    return [*cells, loss(_constant_loss(periods))]


def _follow(bench: Bench, engine: Pairnet | VowpalWabbit, periods: Sequence[Dataset]) -> Result:
    """The time of all training, and the mean loss, which may well be worse than a constant's."""
    folder = bench.folder()
    resume = f"--resume {MODEL}" if isinstance(engine, Pairnet) else f"-i {MODEL}"
    seconds = 0.0
    losses = []
    for step, data in enumerate(periods):
        learner = engine.with_options(resume) if step else engine
        seconds += learner.train(data, folder).run().seconds
        engine.predict(data, "test", folder).run()
        losses.append(data.unchecked_loss(folder / PREDICTIONS, "test"))
    return Result(seconds, statistics.mean(losses))


def _constant_loss(periods: Sequence[Dataset]) -> float:
    """The mean loss of predicting the share of positives among all earlier rows."""
    earlier = []
    losses = []
    for data in periods:
        earlier.append(data.labels("train"))
        labels = data.labels("test")
        losses.append(log_loss(labels, np.full_like(labels, np.concatenate(earlier).mean())))
    return statistics.mean(losses)
