"""Runs a whole process, and measures its time or its memory."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Arguments = Sequence[str | Path]

CORES = len(os.sched_getaffinity(0))


class RunError(Exception):
    """A run that does not count: it failed, or its answer was wrong."""


@dataclass(frozen=True)
class Finished:
    seconds: float
    output: str

    def json(self) -> Any:
        try:
            return json.loads(self.output)
        except ValueError as error:
            raise RunError(f"expected JSON, got {self.output[:200]!r}") from error


@dataclass(frozen=True)
class Command:
    arguments: Arguments
    folder: Path
    environment: Mapping[str, str] = field(default_factory=dict)
    stdin: Path | None = None

    def __str__(self) -> str:
        return shlex.join(map(str, self.arguments))

    def run(self) -> Finished:
        """Times the process from its start to its exit."""
        with (self.stdin or Path(os.devnull)).open("rb") as stdin:
            start = time.perf_counter()
            process = subprocess.run(
                self.arguments,
                cwd=self.folder,
                env={**os.environ, **self.environment},
                stdin=stdin,
                capture_output=True,
                text=True,
            )
            seconds = time.perf_counter() - start
        if process.returncode != 0:
            cause = (process.stderr or process.stdout)[-2000:]
            raise RunError(f"`{self}` ended with status {process.returncode}\n{cause}")
        return Finished(seconds, process.stdout)

    def private_bytes(self, hold: float = 0.5) -> int:
        """The highest `RssAnon` seen during a run.

        Standard output is a pipe that stays full for `hold` seconds, so that even a process
        of a millisecond is seen, waiting to print its result.
        """
        reader, writer = os.pipe2(os.O_NONBLOCK)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(writer, bytes(4096))
        os.set_blocking(writer, True)
        process = subprocess.Popen(
            self.arguments,
            cwd=self.folder,
            env={**os.environ, **self.environment},
            stdout=writer,
            stderr=subprocess.DEVNULL,
        )
        os.close(writer)
        release, peak = time.monotonic() + hold, 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if found := re.search(r"RssAnon:\s*(\d+) kB", status):
                peak = max(peak, int(found[1]) * 1024)
            if time.monotonic() > release:
                with contextlib.suppress(BlockingIOError):
                    os.read(reader, 1 << 16)
            time.sleep(0.001)
        os.close(reader)
        if process.returncode != 0 or peak == 0:
            raise RunError(f"`{self}` ended with status {process.returncode}, at {peak} bytes")
        return peak


def program(name: str) -> list[str]:
    """The start of a command line that runs a module of `programs`."""
    return [sys.executable, "-m", f"compare.programs.{name}"]
