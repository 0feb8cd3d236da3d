"""Dense networks on MNIST and Fashion-MNIST, beside PyTorch."""

import gzip
import math
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..bench import ROOT, Bench, Job, Result, notice
from ..engines import MODEL, PREDICTIONS
from ..process import Command, RunError, program
from ..report import at_least, at_most, loss, not_measured, number, paragraphs, table

# Where Debian's package `dataset-fashion-mnist` puts it.
SYSTEM_FASHION = Path("/usr/share/datasets/fashion-mnist")
FILES = ["train-images-idx3", "train-labels-idx1", "t10k-images-idx3", "t10k-labels-idx1"]
CONSTANT_LOSS = math.log(10)
SGD = "--optimizer sgd --learning-rate 0.1 --batch-size 128"
# The example configurations, and the accuracy in percent that each should reach.
CONFIGURATIONS = {"mnist-softmax.xml": 92.0, "mnist-mlp.xml": 97.0}


@dataclass(frozen=True)
class Network:
    hidden: tuple[str, ...]
    activation: str
    # Enough that the epochs outweigh reading and saving.
    epochs: int
    # How many times as fast as PyTorch an epoch on MNIST should be.
    target: float

    @property
    def name(self) -> str:
        return "-".join(["784", *self.hidden, "10"]) + f", {self.activation}" * bool(self.hidden)

    @property
    def options(self) -> str:
        layers = f"mlp --hidden {','.join(self.hidden)} --activation {self.activation}"
        return f"--kind {layers if self.hidden else 'softmax'} {SGD}"


NETWORKS = [
    Network((), "relu", epochs=21, target=8),
    Network(("50", "50"), "sigmoid", epochs=11, target=4),
    Network(("512", "256"), "relu", epochs=3, target=2),
]


class Images:
    """An image set, unpacked into a folder of its own, and pairnet's checked runs on it."""

    def __init__(self, bench: Bench, source: Path) -> None:
        self.pairnet, self.folder = bench.pairnet, bench.folder()
        self.files = [f"{name}-ubyte" for name in FILES]
        for name in self.files:
            (self.folder / name).write_bytes(gzip.decompress((source / f"{name}.gz").read_bytes()))
        self.images, self.labels, self.test_images, self.test_labels = self.files
        self.classes = (self.folder / self.labels).read_bytes()[8:]

    def _command(self, *arguments: str) -> Command:
        return self.pairnet.command(self.folder, *arguments, "--format", "idx")

    def evaluate(self) -> Any:
        arguments = ["eval", MODEL, self.test_images, "--label-file", self.test_labels, "--json"]
        return self._command(*arguments).run().json()

    def train(self, options: str, worst_loss: float = CONSTANT_LOSS / 2) -> Result:
        arguments = ["train", self.images, "--label-file", self.labels, *options.split()]
        seconds = self._command(*arguments, "-o", MODEL).run().seconds
        found = self.evaluate()["log_loss"]
        if not found < worst_loss:
            raise RunError(f"log loss {found:.4f} is not below {worst_loss:.4f}")
        return Result(seconds, found)

    def predict(self) -> Result:
        seconds = self._command("predict", MODEL, self.images, "-o", PREDICTIONS).run().seconds
        given = (self.folder / PREDICTIONS).read_text().split()
        right = sum(x == str(y) for x, y in zip(given, self.classes, strict=False))
        if len(given) != len(self.classes) or right < len(given) / 2:
            raise RunError(f"{right} right of {len(given)} classes, for {len(self.classes)} images")
        return Result(seconds)

    def pytorch(self, network: Network) -> Any:
        arguments = [*program("torch_dense"), *self.files, network.activation, *network.hidden]
        return Command(arguments, self.folder).run().json()


def run(bench: Bench) -> str:
    fashion = bench.real_data / "fashion-mnist"
    # Each set's folder, and the accuracy in percent that the defaults should reach on it.
    sources = {
        "MNIST": (bench.real_data / "mnist", 98.0),
        "Fashion-MNIST": (fashion if fashion.exists() else SYSTEM_FASHION, 88.5),
    }
    epochs, batches, defaults, missing = [], [], [], []
    configured, peer_latency = [], {}
    for name, (source, accuracy) in sources.items():
        if not all((source / f"{file}-ubyte.gz").exists() for file in FILES):
            notice(f"  SKIPPED {name}: not in {source} (see --data)")
            missing.append(name)
            continue
        images = Images(bench, source)
        for network in NETWORKS:
            peer = images.pytorch(network)
            epoch, batch = _compare(bench, images, network, peer, has_target=name == "MNIST")
            epochs.append([name, network.name, *epoch])
            batches.append([name, network.name, *batch])
            peer_latency[f"PyTorch, {network.name}"] = peer
        defaults.append([name, *_defaults(bench, images, accuracy)])
        if name == "MNIST":
            configured = [_configured(images, source, *item) for item in CONFIGURATIONS.items()]
    if not epochs:
        return ""

    latency = {f"pairnet, {x['case']}": x for x in bench.records("dense-latency")} | peer_latency
    singles = [
        [case, number(x["median_ns"] / 1e3), number(x["p99_ns"] / 1e3)]
        for case, x in latency.items()
    ]
    sides = ["pairnet", "PyTorch", "Times as fast"]
    return paragraphs(
        table(["An epoch, ms", "Network", *sides, "pairnet's test log loss"], epochs),
        table(["Batch prediction, ns an image", "Network", *sides], batches),
        table(["One image", "Median, µs", "99th percentile, µs"], singles),
        table(["`--kind mlp` with no other settings", "Test accuracy", "Training time"], defaults),
        table(["Configuration, on MNIST", "Test accuracy", "Training time"], configured),
        not_measured(missing, "no data"),
        f"PyTorch {version('torch')}.",
    )


def _compare(
    bench: Bench, images: Images, network: Network, peer: Any, *, has_target: bool
) -> tuple[list[str], list[str]]:
    jobs: dict[str, Job] = {
        # One epoch of sigmoid layers may do little better than a constant.
        "one epoch": partial(images.train, f"{network.options} --epochs 1", CONSTANT_LOSS),
        "many epochs": partial(images.train, f"{network.options} --epochs {network.epochs}"),
        "predict": images.predict,
    }
    one, many, predict = bench.race(jobs).values()
    ours, theirs = (many.seconds - one.seconds) / (network.epochs - 1) * 1e3, peer["epoch_ms"]
    ratio = at_least(theirs / ours, network.target) if has_target else number(theirs / ours, "×")
    epoch = [number(ours), number(theirs), ratio, loss(many.loss)]
    ours, theirs = predict.seconds / len(images.classes) * 1e9, peer["predict_ns"]
    return epoch, [number(ours), number(theirs), number(theirs / ours, "×")]


def _defaults(bench: Bench, images: Images, target: float) -> list[str]:
    (result,) = bench.race({"defaults": partial(images.train, "--kind mlp")}, repeats=1).values()
    accuracy = images.evaluate()["accuracy"] * 100 if result.runs else math.nan
    return [at_least(accuracy, target, "%"), at_most(result.seconds, 15, " s")]


def _configured(images: Images, source: Path, file: str, target: float) -> list[str]:
    text = (ROOT / "examples" / file).read_text()
    (images.folder / file).write_text(text.replace('="mnist/', f'="{source}/'))
    run = images.pairnet.command(images.folder, "train", "--config", file, "-o", MODEL).run()
    accuracy = images.evaluate()["accuracy"] * 100
    return [f"`{file}`", at_least(accuracy, target, "%"), number(run.seconds, " s")]
