"""What every section works with: the options, checked runs, and the race that alternates them."""

import math
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from .dataset import Dataset
from .engines import MODEL, PREDICTIONS, Engine, Pairnet
from .process import Command, RunError
from .synthetic import Shape

ROOT = Path(__file__).resolve().parents[2]

# A job is not run again once it has used this much for each repeat that was asked for.
SECONDS_A_REPEAT = 2.5


@dataclass(frozen=True)
class Result:
    """A figure that is absent is NaN, so that it carries through ratios to a dash in the table."""

    seconds: float = math.nan
    loss: float = math.nan
    runs: int = 0


Job = Callable[[], Result]
Key = TypeVar("Key")


def notice(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@dataclass
class Bench:
    cache: Path
    scratch: Path
    real_data: Path
    report: Path
    repeats: int
    tune: bool = False
    binary: Path | None = None
    failures: list[str] = field(default_factory=list)
    _datasets: dict[Shape, Dataset] = field(default_factory=dict)
    _folders: dict[tuple[Engine, str], Path] = field(default_factory=dict)

    @cached_property
    def pairnet(self) -> Pairnet:
        """pairnet with default settings; built from the checkout unless a binary was given."""
        return Pairnet("pairnet", binary=self.binary or built() / "pairnet")

    def records(self, name: str, **environment: str) -> list[dict[str, Any]]:
        """The figures of one in-process benchmark of `pairnet-benches`."""
        return list(Command([built() / "pairnet-benches", name], ROOT, environment).run().json())

    def generated(self, shape: Shape) -> Dataset:
        return self._datasets.setdefault(shape, shape.dataset(self.cache / "data"))

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def trained(self, engine: Engine, data: Dataset) -> Path:
        """The folder with the engine's model of `data`, which is trained if it is not there yet."""
        folder = self._folders.get((engine, data.name))
        if folder is None or not (folder / MODEL).exists():
            self.training(engine, data).run()
        return self._folders[engine, data.name]

    def training(self, engine: Engine, data: Dataset) -> Command:
        """The command that trains in an empty folder, where no cache of the data is left."""
        if earlier := self._folders.get((engine, data.name)):
            shutil.rmtree(earlier)
        folder = self._folders[engine, data.name] = self.folder()
        return engine.train(data, folder)

    def train(self, engine: Engine, data: Dataset, part: str = "test") -> Result:
        """Times training, then checks the saved model on `part`."""
        command = self.training(engine, data)
        os.sync()  # Writing back an earlier run's files is no part of this one.
        return Result(command.run().seconds, self.predict(engine, data, part).loss)

    def predict(self, engine: Engine, data: Dataset, part: str = "train") -> Result:
        """Times prediction, and checks what it wrote."""
        folder = self.trained(engine, data)
        command = engine.predict(data, part, folder)
        try:
            return Result(command.run().seconds, data.score(folder / PREDICTIONS, part))
        finally:
            (folder / PREDICTIONS).unlink(missing_ok=True)

    def race(self, jobs: Mapping[Key, Job], repeats: int | None = None) -> dict[Key, Result]:
        """Runs the jobs in turn, round after round, and gives each one's medians.

        A job that fails even once has no figures.
        """
        repeats = repeats or self.repeats
        runs: dict[Key, list[Result]] = {key: [] for key in jobs}
        for _ in range(repeats):
            for key, done in list(runs.items()):
                if sum(run.seconds for run in done) > SECONDS_A_REPEAT * repeats:
                    continue
                try:
                    done.append(jobs[key]())
                    notice(f"  {key}: {done[-1].seconds:.3f} s, log loss {done[-1].loss:.4f}")
                except RunError as error:
                    self.fail(f"{key}: {error}")
                    del runs[key]
        return {key: _median(runs[key]) if key in runs else Result() for key in jobs}

    def fail(self, message: str) -> None:
        notice(f"  FAILED {message}")
        self.failures.append(message)


def _median(runs: list[Result]) -> Result:
    seconds = statistics.median(run.seconds for run in runs)
    return Result(seconds, statistics.median(run.loss for run in runs), len(runs))


@cache
def built() -> Path:
    """The folder with the command, the benchmarks and the C library, built together in release."""
    notice("Building pairnet")
    packages = [f"--package=pairnet-{name}" for name in ("cli", "benches", "c")]
    Command(["cargo", "build", "--release", *packages], ROOT).run()
    metadata = Command(["cargo", "metadata", "--no-deps", "--format-version=1"], ROOT).run().json()
    return Path(metadata["target_directory"]) / "release"
