"""Building one program for one CPU, running it, and reading what it sends."""

import os
import shutil
import struct
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

FIRMWARE = Path(__file__).resolve().parent.parent
ROOT = FIRMWARE.parent.parent

# QEMU's clock is made to advance 2^SHIFT nanoseconds an instruction, so that SysTick counts them.
SHIFT = 4
QEMU = (
    f"qemu-system-arm -nographic -monitor none -serial none -icount shift={SHIFT}"
    " -semihosting-config enable=on,target=native"
).split()


ERRORS = {
    b"": "",
    b"F": "out of memory",
    b"C": "bad cell",
    b"L": "long numbers need --feature doubles, and timestamps --feature times",
    b"M": "bad model",
}


class Failure(Exception):
    """Something that the user should read, with no traceback."""


@dataclass(frozen=True)
class Board:
    """A CPU, and the command that runs a program on it."""

    target: str
    emulator: Sequence[str]
    megahertz: int = 0  # Only a microcontroller has it, and is measured.


BOARDS = {
    "m4f": Board("thumbv7em-none-eabihf", [*QEMU, "-M", "mps2-an386", "-kernel"], 25),
    "m0": Board("thumbv6m-none-eabi", [*QEMU, "-M", "microbit", "-kernel"], 16),
    "aarch64": Board("aarch64-unknown-linux-gnu", ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]),
    "wasm": Board("wasm32-unknown-unknown", ["node", str(FIRMWARE / "driver/wasm.js")]),
}


@dataclass(frozen=True)
class Footprint:
    """Bytes, apart from the model and the rows in flash, and the mean instructions for a row."""

    code: int
    statics: int
    stack: int
    instructions: int


@dataclass(frozen=True)
class Outcome:
    """What a program sent."""

    probabilities: list[float]
    model: bytes
    error: str
    footprint: Footprint | None


def call(
    command: Sequence[str | Path], env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> bytes:
    """Runs a command and returns its output. Its messages are shown only if it fails."""
    if shutil.which(command[0]) is None:
        raise Failure(f"{command[0]} is not installed; docs/devices.md lists what is needed")
    env = {**os.environ, **(env or {})}
    done = subprocess.run(command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != 0:
        raise Failure(f"{command[0]} failed:\n{done.stderr.decode(errors='replace').rstrip()}")
    return done.stdout


def run(
    board: Board, program: str, features: Sequence[str], model: bytes, rows: bytes, **sizes: int
) -> Outcome:
    """Builds a program around a model and some rows, and runs it."""
    folder = FIRMWARE / "target"
    folder.mkdir(exist_ok=True)
    env = {f"FIRMWARE_{name.upper()}": str(size) for name, size in sizes.items()}
    for name, content in ("MODEL", model), ("ROWS", rows):
        (folder / name).write_bytes(content)
        env[f"FIRMWARE_{name}"] = str(folder / name)
    env["CARGO_TARGET_DIR"] = str(folder)
    call(["rustup", "target", "add", board.target])
    build = f"cargo build --quiet --locked --release --bin {program} --target {board.target}"
    call([*build.split(), f"--features={','.join(features)}"], env, FIRMWARE)
    name = program + (".wasm" if board.target.startswith("wasm") else "")
    image = folder / board.target / "release" / name
    probabilities, ticks, saved, stack, error = frames(call([*board.emulator, image]))
    footprint = None
    if board.megahertz and not error:
        flash, statics = sections(image.read_bytes())
        counts = [count for (count,) in struct.iter_unpack("<I", ticks)]
        instructions = sum(counts) * 1000 // (board.megahertz << SHIFT) // max(len(counts), 1)
        code = flash - len(model) - len(rows)
        footprint = Footprint(code, statics, int.from_bytes(stack, "little"), instructions)
    numbers = [number for (number,) in struct.iter_unpack("<f", probabilities)]
    return Outcome(numbers, saved, ERRORS[error], footprint)


def frames(output: bytes) -> list[bytes]:
    """The contents of the frames, joined for each `Kind` of src/lib.rs."""
    parts: list[list[bytes]] = [[] for _ in range(5)]
    at = 0
    while at < len(output):
        size, kind = divmod(int.from_bytes(output[at : at + 4], "little"), 8)
        parts[kind].append(output[at + 4 : at + 4 + size])
        at += 4 + size
    return [b"".join(part) for part in parts]


def sections(elf: bytes) -> tuple[int, int]:
    """The bytes of flash, less the table of interrupt vectors, and of RAM in a 32-bit ELF file."""
    writable, allocated, no_bits = 1, 2, 8
    start, size, count = struct.unpack_from("<32xI10xHH", elf)
    flash = ram = 0
    for header in range(start, start + size * count, size):
        kind, flags, address, length = struct.unpack_from("<4xIII4xI", elf, header)
        if flags & allocated and address != 0:
            flash += length if kind != no_bits else 0
            ram += length if flags & writable else 0
    return flash, ram
