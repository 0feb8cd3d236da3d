"""Rows as the programs take them, and the data that is generated for the examples."""

import gzip
import random
import re
import struct
from collections.abc import Sequence
from pathlib import Path

from .boards import Failure

SIDE = 28
# The strokes of a seven-segment display, as boxes (left, top, right, bottom), and each digit's.
STROKES = {
    "a": (9, 4, 19, 6),
    "b": (17, 4, 19, 14),
    "c": (17, 14, 19, 24),
    "d": (9, 22, 19, 24),
    "e": (9, 14, 11, 24),
    "f": (9, 4, 11, 14),
    "g": (9, 13, 19, 15),
}
DIGITS = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]


def typed(text: str, turn: int, doubles: bool) -> bytes:
    """A cell. A number takes turns among the types that hold it exactly, and text."""
    kinds = "s"
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        kinds = "qfds" if abs(int(text)) < 2**24 else "qs"
    elif re.fullmatch(r"-?(0|[1-9][0-9]*)\.[0-9]+", text) and len(text) <= 7:
        kinds = "fds"
    kinds = kinds if doubles else kinds.replace("d", "")
    kind = kinds[turn % len(kinds)]
    if kind == "s":
        content = text.encode(errors="surrogateescape")
    else:
        content = struct.pack(f"<{kind}", int(text) if kind == "q" else float(text))
    return struct.pack("<cH", kind.encode(), len(content)) + content


def pack(rows: Sequence[Sequence[str]], labels: Sequence[bool], doubles: bool) -> bytes:
    """Rows in the form that `for_each_row` reads."""
    return b"".join(
        bytes([label]) + b"".join(typed(text, number + at, doubles) for at, text in enumerate(row))
        for number, (row, label) in enumerate(zip(rows, labels, strict=True))
    )


def pixels(path: Path, count: int) -> bytes:
    """The first pixels of an IDX file of images."""
    content = path.read_bytes()
    content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    if not content.startswith(b"\0\0\x08\x03"):
        raise Failure(f"{path}: the dense program takes an IDX file of images, a byte a pixel")
    return content[16 : 16 + count]


def write_digits(images: Path, labels: Path, count: int, seed: int) -> None:
    """Writes IDX files of seven-segment digits, shifted, unevenly lit and speckled."""
    dice = random.Random(seed)
    digits = bytes(dice.randrange(10) for _ in range(count))
    content = bytearray(count * SIDE * SIDE)
    for number, digit in enumerate(digits):
        corner = (number * SIDE + dice.randint(-2, 2)) * SIDE + dice.randint(-2, 2)
        for left, top, right, bottom in (STROKES[stroke] for stroke in DIGITS[digit]):
            ink = bytes([dice.randint(128, 255)]) * (right - left)
            for y in range(top, bottom):
                content[corner + y * SIDE + left : corner + y * SIDE + right] = ink
        for _ in range(20):
            content[number * SIDE * SIDE + dice.randrange(SIDE * SIDE)] = dice.randrange(256)
    images.write_bytes(struct.pack(">4I", 0x803, count, SIDE, SIDE) + content)
    labels.write_bytes(struct.pack(">2I", 0x801, count) + digits)


def machining(count: int) -> tuple[list[list[str]], list[bool]]:
    """Rows for src/bin/learn.rs. Some tools jam in some materials, which no field shows alone."""
    dice = random.Random(0)
    rows, labels = [], []
    for _ in range(count):
        tool, material, vibration = dice.randrange(4), dice.randrange(4), dice.uniform(0.5, 8)
        names = [f"T{tool}", ["oak", "steel", "brass", "nylon"][material]]
        rows.append([*names, dice.choice(["1", "1.50", "2.25", "0.1", "-3.7"]), f"{vibration:.3f}"])
        labels.append(dice.random() < (0.9 if (tool + material) % 2 else vibration / 40))
    return rows, labels
