"""Measures pairnet beside its peers, and rewrites the chosen sections of the report."""

import argparse
import datetime
import os
import platform
import re
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from . import report
from .bench import ROOT, Bench, notice
from .process import CORES, RunError

# The flags of `/proc/cpuinfo` for vector instructions, widest first.
VECTORS = {"avx512f": "AVX-512", "avx2": "AVX2", "asimd": "NEON"}

# Modules of `sections`, in the order in which they run.
SECTIONS = [
    "train",
    "predict",
    "paper",
    "library",
    "serve",
    "startup",
    "scaling",
    "extras",
    "accuracy",
    "objectives",
    "periods",
    "numbers",
    "dense",
    "python",
]


def parse_arguments() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(
        prog="benches/run",
        description=__doc__,
        epilog="Peers and generated data are kept in $PAIRNET_BENCH_CACHE"
        " (default: ~/.cache/pairnet-bench).",
    )
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)")
    add("--repeats", type=int, default=3, metavar="N", help="runs of each command (default: 3)")
    add("--pairnet", type=path, metavar="PATH", help="the binary to measure, instead of building")
    add("--data", type=path, default=ROOT.parent / "shared/data", metavar="DIR", help="real sets")
    add("--report", type=path, default=ROOT / "docs/performance.md", metavar="FILE", help="output")
    add("--tune", action="store_true", help="search the peers' grids of settings again")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"no section {', '.join(unknown)}; choose from {', '.join(SECTIONS)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if arguments.pairnet and not (
        arguments.pairnet.is_file() and os.access(arguments.pairnet, os.X_OK)
    ):
        parser.error(f"{arguments.pairnet} is not a program")
    return arguments


def provenance(bench: Bench, section: str) -> str:
    facts = Path("/proc/cpuinfo").read_text()
    found = re.search(r"model name\s*: (.*)", facts)
    processor = found[1] if found else platform.machine()
    # A virtual machine may give one name to several generations.
    if vectors := next((name for flag, name in VECTORS.items() if flag in facts.split()), None):
        processor += f" with {vectors}"
    command = f"benches/run {section} --repeats {bench.repeats}"
    return f"<sub>`{command}` on {datetime.date.today()}; {processor}, {CORES} cores.</sub>"


def run_section(bench: Bench, name: str) -> None:
    """A section that cannot finish, or has nothing to measure, leaves its block as it was."""
    run: Callable[[Bench], str] = import_module(f"compare.sections.{name}").run
    earlier_failures, start = len(bench.failures), time.monotonic()
    notice(f"== {name}")
    try:
        content = run(bench)
    except RunError as error:
        bench.fail(f"{name}: {error}")
        return
    if content:
        failed = len(bench.failures) - earlier_failures
        warning = f"**{failed} of the measurements failed** and have no figure." if failed else ""
        block = report.paragraphs(content, warning, provenance(bench, name))
        report.replace_block(bench.report, name, block)
        print(block, end="\n\n", flush=True)
    notice(f"== {name} took {time.monotonic() - start:.0f} s")


def main() -> int:
    arguments = parse_arguments()
    cache = Path(os.environ["PAIRNET_BENCH_CACHE"]).resolve()
    arguments.report.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache) as scratch:
        bench = Bench(
            cache=cache,
            scratch=Path(scratch),
            real_data=arguments.data,
            report=arguments.report,
            repeats=arguments.repeats,
            tune=arguments.tune,
            binary=arguments.pairnet,
        )
        for name in arguments.sections or SECTIONS:
            run_section(bench, name)
    for failure in bench.failures:
        notice(f"Failed: {failure.splitlines()[0]}")
    return 1 if bench.failures else 0


if __name__ == "__main__":
    sys.exit(main())
