"""Builds the firmware, runs it in an emulator, and compares it with the host.

With no model, it trains some on the example data and runs every program.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from . import data
from .boards import BOARDS, ROOT, Failure, call
from .checks import COLUMNS, Checks, show

FLIGHTS = ROOT / "examples/flights.csv.gz"


def pairnet() -> Path:
    """The command that $PAIRNET names, or else this checkout's."""
    if named := os.environ.get("PAIRNET"):
        return Path(named)
    build = "cargo build --quiet --message-format=json-render-diagnostics --manifest-path"
    messages = map(json.loads, call([*build.split(), ROOT / "Cargo.toml"]).splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def examples(checks: Checks) -> None:
    """Runs every program that suits the CPU on models of the example data."""
    names = "flights small early digits digits-i8 images labels"
    flights, small, early, digits, digits_i8, images, labels = (
        checks.folder / name for name in names.split()
    )
    crossed, crossed_small = checks.folder / "crossed", checks.folder / "crossed-small"
    if not flights.exists():
        checks.host("train", FLIGHTS, "-o", crossed, "--max-values", "400")
        checks.host("export", crossed, "-o", crossed_small, "--max-bytes", "64kB")
        checks.host("train", FLIGHTS, "-o", flights, "--auto-crosses", "0")
        checks.host("export", flights, "-o", small, "--max-bytes", "64kB")
        checks.host("train", FLIGHTS, "-o", early, "--max-values", "400", "--auto-crosses", "0")
        data.write_digits(images, labels, 3000, seed=0)
        network = ["--kind", "mlp", "--hidden", "50,50", "--epochs", "5"]
        checks.host("train", images, "--label-file", labels, "-o", digits, *network)
        checks.host("export", digits, "-o", digits_i8, "--precision", "i8")
    checks.predict(small, FLIGHTS)
    checks.predict(crossed_small, FLIGHTS)
    if checks.cpu == "m0":
        return
    checks.resume(early, FLIGHTS)
    checks.resume(crossed, FLIGHTS)
    checks.digits(digits_i8, images)
    if checks.cpu == "m4f":
        checks.learn_from_nothing()
        checks.predict(flights, FLIGHTS)
        info, damaged = checks.info(small), bytearray(small.read_bytes())
        damaged[len(damaged) // 2] ^= 1
        ram, columns = info["scratch_bytes"], len(info["columns"])
        checks.refusal(bytes(damaged), ram, columns, "bad model")
        checks.refusal(small.read_bytes(), ram - 64, columns, "out of memory")


def own(checks: Checks, model: Path, table: Path, learn: bool) -> None:
    """Runs the program that suits a user's model."""
    info = checks.info(model)
    if learn and ("classes" in info or not info["training"] or not info["label"]):
        raise Failure("--learn takes a sparse model from pairnet train, not an export")
    if learn:
        checks.resume(model, table)
    elif "classes" in info:
        checks.digits(model, table)
    else:
        checks.predict(model, table)


def main() -> None:
    """Runs the command line."""
    parser = argparse.ArgumentParser("tools/firmware/run", description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help="a model or an export")
    parser.add_argument("data", nargs="?", type=Path, help="its rows, or an IDX file of images")
    parser.add_argument("--learn", action="store_true", help="go on learning from those rows")
    parser.add_argument("--cpu", action="append", choices=BOARDS, help="repeats [default: m4f]")
    parser.add_argument("--rows", type=int, default=200, help="rows to use [default: 200]")
    parser.add_argument(
        "--feature", action="append", default=[], choices=["doubles", "times"], help="repeats"
    )
    given = parser.parse_args()
    if given.rows < 1 or (not given.data and (given.model or given.learn)):
        parser.error("give a model with at least one row of data, or neither")
    command = pairnet()
    show(*COLUMNS)
    with tempfile.TemporaryDirectory() as folder:
        for cpu in given.cpu or ["m4f"]:
            limited = cpu == "m4f" and not given.model and not given.feature
            checks = Checks(command, Path(folder), cpu, given.rows, given.feature, limited)
            if given.model:
                own(checks, given.model, given.data, given.learn)
            else:
                examples(checks)


try:
    main()
except Failure as failure:
    sys.exit(f"error: {failure}")
