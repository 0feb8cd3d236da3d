"""Command lines that train and predict, for each engine.

A command runs in a folder of its own, where it writes `model` or `predictions`.
"""

import shutil
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from .dataset import Dataset
from .formats import NAMESPACES
from .process import CORES, Arguments, Command, program

MODEL = "model"
PREDICTIONS = "predictions"


@dataclass(frozen=True)
class Engine(ABC):
    name: str
    # Training options, as on the engine's command line.
    options: str = ""

    @property
    def installed(self) -> bool:
        return True

    def with_options(self, options: str) -> Self:
        return replace(self, options=f"{self.options} {options}".strip())

    @abstractmethod
    def train(self, data: Dataset, folder: Path) -> Command: ...

    @abstractmethod
    def predict(self, data: Dataset, part: str, folder: Path) -> Command: ...


@dataclass(frozen=True)
class Pairnet(Engine):
    binary: Path = Path("pairnet")
    form: str = "csv"
    piped: bool = False
    simd: str | None = None

    def variant(self, options: str) -> Self:
        """With more options, which its name shows."""
        return replace(self.with_options(options), name=f"{self.name} `{options}`")

    def command(self, folder: Path, *arguments: str | Path) -> Command:
        environment = {"PAIRNET_SIMD": self.simd} if self.simd else {}
        return Command([self.binary, *arguments], folder, environment)

    def train(self, data: Dataset, folder: Path) -> Command:
        flags = [*data.flags, *self.options.split(), "--json", "-o", MODEL]
        return self._reading(data.file(self.form), folder, ["train"], flags)

    def predict(self, data: Dataset, part: str, folder: Path) -> Command:
        file = data.file(self.form, part)
        proba = ["--proba"] if "multiclass" in self.options else []
        return self._reading(file, folder, ["predict", MODEL], [*proba, "-o", PREDICTIONS])

    def _reading(self, file: Path, folder: Path, before: Arguments, after: Arguments) -> Command:
        command = self.command(folder, *before, "-" if self.piped else file, *after)
        return replace(command, stdin=file if self.piped else None)


@dataclass(frozen=True)
class VowpalWabbit(Engine):
    form: str = "vw"

    def train(self, data: Dataset, folder: Path) -> Command:
        flags = self.options.split()
        if "--loss_function" not in flags:
            flags = ["--loss_function", "logistic", "--link", "logistic", *flags]
        return self._command(data.file(self.form), folder, [*flags, "-f", MODEL])

    def predict(self, data: Dataset, part: str, folder: Path) -> Command:
        flags = ["-t", "-i", MODEL, "-p", PREDICTIONS]
        if "--probabilities" in self.options:
            flags += ["--probabilities", "--loss_function", "logistic"]
        return self._command(data.file(self.form, part), folder, flags)

    def _command(self, file: Path, folder: Path, flags: Arguments) -> Command:
        start = ["vw"] if shutil.which("vw") else [sys.executable, "-m", "vowpalwabbit"]
        return Command([*start, "--quiet", "--hash", "all", "-d", file, *flags], folder)


class Fwumious(Engine):
    @property
    def installed(self) -> bool:
        return shutil.which("fw") is not None

    def train(self, data: Dataset, folder: Path) -> Command:
        # It looks for the list of namespaces beside the data file.
        letters = NAMESPACES[: data.fields]
        (folder / "vw_namespace_map.csv").write_text("".join(f"{x},field_{x}\n" for x in letters))
        (folder / "train.vw").symlink_to(data.file("vw"))
        flags = [f"--keep={letter}" for letter in letters]
        if "--ffm_k" in self.options:
            flags += [f"--ffm_field={letter}" for letter in letters]
        flags += ["--adaptive", *self.options.split(), "--save_resume", "-f", MODEL]
        return Command(["fw", "--data", folder / "train.vw", *flags], folder)

    def predict(self, data: Dataset, part: str, folder: Path) -> Command:
        file = data.file("vw", part)
        return Command(["fw", "--data", file, "-t", "-i", MODEL, "-p", PREDICTIONS], folder)


class Libffm(Engine):
    @property
    def installed(self) -> bool:
        return all(map(shutil.which, ["ffm-train", "ffm-predict"]))

    def train(self, data: Dataset, folder: Path) -> Command:
        flags: Arguments = ["--quiet", "-s", str(CORES), *self.options.split()]
        if "--auto-stop" in self.options:
            flags = [*flags, "-p", data.file("ffm", "valid")]
        return Command(["ffm-train", *flags, data.file("ffm"), MODEL], folder)

    def predict(self, data: Dataset, part: str, folder: Path) -> Command:
        return Command(["ffm-predict", data.file("ffm", part), MODEL, PREDICTIONS], folder)


class Trees(Engine):
    """LightGBM, CatBoost or scikit-learn's boosted trees, according to the name."""

    def train(self, data: Dataset, folder: Path) -> Command:
        files = [data.file("csv"), "--valid", data.file("csv", "valid")]
        return self._command(folder, *map(str, files), *self.options.split())

    def predict(self, data: Dataset, part: str, folder: Path) -> Command:
        return self._command(folder, str(data.file("csv", part)), "--predictions", PREDICTIONS)

    def _command(self, folder: Path, *arguments: str) -> Command:
        return Command([*program("trees"), self.name, MODEL, *arguments], folder)


VW_LINEAR = VowpalWabbit("Vowpal Wabbit, linear")
VW_PAIRS = VowpalWabbit("Vowpal Wabbit, all pairs", "-q ::")
FW_LINEAR = Fwumious("Fwumious Wabbit, linear")
FW_FFM = Fwumious("Fwumious Wabbit, FFM k=4", "--ffm_k 4")
LIBFFM = Libffm("libffm, k=4", "-k 4")
LIGHTGBM = Trees("LightGBM")
CATBOOST = Trees("CatBoost")
SCIKIT_TREES = Trees("HistGradientBoostingClassifier", "--numbers")
