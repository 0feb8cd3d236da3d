"""Each program against the host: the same model and rows must give the same probabilities."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import data
from .boards import BOARDS, Failure, Outcome, call, run

TOLERANCE = 1e-5
# The most bytes that the examples may take on a Cortex-M4F: RAM to predict, and code.
RAM_LIMIT = 4000
CODE_LIMITS = {"predict": 12_000, "resume": 26_000, "learn": 26_000, "digits": 8_000}
# The same for a model that has automatic crosses.
RAM_LIMIT_WITH_CROSSES = 4800
CODE_LIMITS_WITH_CROSSES = {"predict": 15_000, "resume": 35_000}
COLUMNS = ["cpu", "program", "model", "code", "static RAM", "stack", "instructions", "difference"]


def show(*cells: object) -> None:
    """Prints a line of the table of results."""
    print("{:8}{:9}{:>9}{:>8}{:>12}{:>7}{:>14}{:>12}".format(*map(str, cells)), flush=True)


def needs(info: Any) -> list[str]:
    """The features of the core that a sparse model needs."""
    features = {info["kind"], info["unit"], info["precision"]} & {"logistic", "relu", "i8"}
    if info["crosses"]:
        features.add("crosses")
    if info["objective"] in ("regression", "poisson"):
        features.add("amounts")
    return sorted(features)


@dataclass(frozen=True)
class Checks:
    """The checks on one CPU, each on the first `rows` rows of its data."""

    command: Path
    folder: Path
    cpu: str
    rows: int
    features: Sequence[str]
    limited: bool

    def host(self, *arguments: str | Path) -> str:
        """Runs the pairnet command."""
        return call([self.command, *arguments]).decode(errors="surrogateescape")

    def info(self, model: Path) -> Any:
        """What `pairnet info` says."""
        return json.loads(self.host("info", model, "--verify", "--json"))

    def predict(self, model: Path, table: Path) -> None:
        """Scores the rows of a table."""
        info = self.info(model)
        rows, expected = self.scored(model, table, info["columns"])
        packed = self.pack(rows, [False] * len(rows))
        sizes = {"columns": len(info["columns"]), "ram_bytes": info["scratch_bytes"]}
        outcome = self.run("predict", needs(info), model.read_bytes(), packed, **sizes)
        self.judge("predict", model, outcome, expected)

    def resume(self, model: Path, table: Path) -> None:
        """Learns from the rows of a table, starting from a trained model."""
        info = self.info(model)
        columns, label, training = info["columns"], info["label"], info["training"]
        labelled, _ = self.scored(model, table, [*columns, label["column"]])
        positives = [label["positive"].lower()] if label["positive"] else ["1", "true", "yes"]
        labels = [
            re.sub(r"^\+|\.0+$", "", row[-1].strip().lower()) in positives for row in labelled
        ]
        rows = [row[:-1] for row in labelled]
        new_rows = len(rows) * sum(field["row_bytes"] for field in info["fields"])
        sizes = {
            "ram_bytes": training["device_bytes"] + new_rows,
            "max_values": training["device_max_values"],
        }
        after = self.learn(
            "resume", needs(info), model.read_bytes(), columns, rows, labels, **sizes
        )
        if (after["label"], after["rows"]) != (label, info["rows"] + len(rows)):
            raise Failure("the saved model has lost its label or miscounted its rows")

    def learn_from_nothing(self) -> None:
        """Learns a rule that only pairs of fields show."""
        columns, (rows, labels) = ["tool", "material", "gear", "vibration"], data.machining(1000)
        self.learn("learn", [], b"", columns, rows, labels, ram_bytes=6144, max_values=20)
        measured = self.host("eval", self.folder / "saved.pnet", self.folder / "rows.csv", "--json")
        if json.loads(measured)["auc"] < 0.85:
            raise Failure(f"the device has not learned the rule: {measured}")

    def digits(self, model: Path, images: Path) -> None:
        """Classifies the images of an IDX file."""
        info = self.info(model)
        pixels = data.pixels(images, self.rows * info["sizes"][0])
        lines = self.host("predict", model, images, "--proba").splitlines()[: self.rows]
        expected = [float(number) for line in lines for number in line.split(",")]
        sizes = {"classes": len(info["classes"]), "ram_bytes": info["scratch_bytes"]}
        outcome = self.run("digits", [], model.read_bytes(), pixels, **sizes)
        self.judge("digits", model, outcome, expected)

    def refusal(self, model: bytes, ram: int, columns: int, expected: str) -> None:
        """Gives the predictor something that it must refuse with an error, and not a panic."""
        row, sizes = self.pack([["1"] * columns], [False]), {"columns": columns, "ram_bytes": ram}
        outcome = run(BOARDS[self.cpu], "predict", ["i8"], model, row, **sizes)
        if outcome.error != expected:
            raise Failure(f"the predictor said {outcome.error!r}, not {expected!r}")

    def scored(
        self, model: Path, table: Path, columns: Sequence[str]
    ) -> tuple[list[list[str]], list[float]]:
        """Some columns of the first rows of any file that the host reads, and its predictions."""
        text = self.host("predict", model, table, *(f"--with-columns={name}" for name in columns))
        lines = list(csv.reader(io.StringIO(text, newline="")))[1 : self.rows + 1]
        # The host shields spreadsheets from formulas with an apostrophe.
        rows = [[re.sub(r"^'(?=[=+@-])", "", cell) for cell in line[:-1]] for line in lines]
        return rows, [float(line[-1]) for line in lines]

    def learn(
        self,
        program: str,
        features: Sequence[str],
        model: bytes,
        columns: Sequence[str],
        rows: Sequence[Sequence[str]],
        labels: Sequence[bool],
        **sizes: int,
    ) -> Any:
        """Runs a program that learns, and describes the model that it saved."""
        packed = self.pack(rows, labels)
        outcome = self.run(program, features, model, packed, columns=len(columns), **sizes)
        saved, table = self.folder / "saved.pnet", self.folder / "rows.csv"
        saved.write_bytes(outcome.model)
        header = columns if model else [*columns, "label"]
        with table.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file:
            pairs = zip(rows, labels, strict=True)
            lines = ([*row, int(label)][: len(header)] for row, label in pairs)
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows([header, *lines])
        expected = self.host("predict", saved, table, "--format=csv", "--delimiter=,").split()
        self.judge(program, saved, outcome, [float(number) for number in expected])
        return self.info(saved)

    def pack(self, rows: Sequence[Sequence[str]], labels: Sequence[bool]) -> bytes:
        """Rows in every type of cell that the build takes."""
        return data.pack(rows, labels, doubles="doubles" in self.features)

    def run(
        self, program: str, features: Sequence[str], model: bytes, rows: bytes, **sizes: int
    ) -> Outcome:
        """Runs a program that must succeed."""
        outcome = run(BOARDS[self.cpu], program, [*features, *self.features], model, rows, **sizes)
        if outcome.error:
            raise Failure(f"{program} stopped on {self.cpu}: {outcome.error}")
        return outcome

    def judge(self, program: str, model: Path, outcome: Outcome, expected: Sequence[float]) -> None:
        """Prints a line of results, and fails if they differ from the host's or pass a limit."""
        if not expected or len(expected) != len(outcome.probabilities):
            raise Failure(f"{len(outcome.probabilities)} results, and {len(expected)} on the host")
        differences = [abs(a - b) for a, b in zip(outcome.probabilities, expected, strict=True)]
        size = outcome.footprint
        figures = (size.code, size.statics, size.stack, size.instructions) if size else ("-",) * 4
        show(self.cpu, program, model.stat().st_size, *figures, f"{max(differences):.1e}")
        if not all(difference <= TOLERANCE for difference in differences):
            raise Failure(f"{program} differs from the host by more than {TOLERANCE}")
        if not size or not self.limited:
            return
        has_crosses = self.info(model).get("crosses")
        most_code = (CODE_LIMITS_WITH_CROSSES if has_crosses else CODE_LIMITS)[program]
        most_ram = RAM_LIMIT_WITH_CROSSES if has_crosses else RAM_LIMIT
        if size.code > most_code:
            raise Failure(f"{program} has more than {most_code} bytes of code")
        if program == "predict" and size.statics + size.stack > most_ram:
            raise Failure(f"{program} takes more than {most_ram} bytes of RAM")
