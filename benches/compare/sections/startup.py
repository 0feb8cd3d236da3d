"""From the start of a process to its first prediction, with a tiny model and a huge one."""

from itertools import islice

from ..bench import Bench, Result
from ..engines import MODEL, PREDICTIONS
from ..process import RunError
from ..report import at_most, number, table
from ..synthetic import Shape

# At 15 fields a value takes about 270 bytes, so these give models of about 1 MB and 1 GB.
SMALL = Shape("model-1mb", 15, rows=20_000, fewest=250, most=250, skew=0, least_gain=0)
LARGE = Shape("model-1gb", 15, rows=310_000, fewest=10**6, most=10**6, skew=0, least_gain=0)

# A run takes a millisecond or two, so a steady median needs many.
RUNS_A_REPEAT = 20


def run(bench: Bench) -> str:
    models = {"small": Model(bench, SMALL), "large": Model(bench, LARGE)}
    jobs = {name: model.first_prediction for name, model in models.items()}
    small, large = bench.race(jobs, RUNS_A_REPEAT * bench.repeats).values()
    ratios = ["", at_most(large.seconds / small.seconds, 2)]
    rows = [
        [
            number(model.megabytes, " MB"),
            number(result.seconds * 1e3, " ms"),
            ratio,
            at_most(model.command.private_bytes() / 1e6, 30, " MB"),
        ]
        for model, result, ratio in zip(models.values(), (small, large), ratios, strict=True)
    ]
    return table(["Model", "Start to exit", "Of the small model's time", "`RssAnon`"], rows)


class Model:
    """A trained model, and the command that predicts one of its training rows."""

    def __init__(self, bench: Bench, shape: Shape) -> None:
        data = bench.generated(shape)
        folder = bench.trained(bench.pairnet, data)
        self.megabytes = (folder / MODEL).stat().st_size / 1e6

        # What a checked run over all rows gives for the first is the answer to expect.
        bench.pairnet.predict(data, "train", folder).run()
        data.score(folder / PREDICTIONS, "train")
        self.expected = float((folder / PREDICTIONS).read_text().partition("\n")[0])

        with data.file("csv").open() as file:
            (folder / "row.csv").write_text("".join(islice(file, 2)))
        self.command = bench.pairnet.command(folder, "predict", MODEL, "row.csv")

    def first_prediction(self) -> Result:
        finished = self.command.run()
        if not abs(finished.json() - self.expected) < 1e-5:
            raise RunError(f"predicted {finished.output.strip()}, not {self.expected}")
        return Result(finished.seconds)
