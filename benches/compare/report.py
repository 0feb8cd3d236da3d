"""Formats figures as Markdown, and puts each section's block in its place in the report."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

ABSENT = "–"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def number(value: float, unit: str = "") -> str:
    """Three significant digits, or all that stand before the point."""
    if not math.isfinite(value):
        return ABSENT
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}{unit}"


def loss(value: float) -> str:
    return ABSENT if math.isnan(value) else f"{value:.4f}"


def at_least(value: float, target: float, unit: str = "×") -> str:
    return _beside(value, unit, f"≥ {target:,g}", met=value >= target)


def at_most(value: float, target: float, unit: str = "×") -> str:
    return _beside(value, unit, f"≤ {target:,g}", met=value <= target)


def _beside(value: float, unit: str, target: str, met: bool) -> str:
    verdict = "" if met or math.isnan(value) else ", **missed**"
    return f"{number(value, unit)} (target {target}{unit}{verdict})"


def not_measured(names: Iterable[str], reason: str) -> str:
    listed = "; ".join(dict.fromkeys(names))
    return f"**Not measured** ({reason}): {listed}." if listed else ""


def replace_block(path: Path, section: str, content: str) -> None:
    """Rewrites what stands between the section's markers; a new section goes at the end."""
    begin, end = f"<!-- begin {section} -->", f"<!-- end {section} -->"
    block = f"{begin}\n{content}\n{end}"
    text = path.read_text() if path.exists() else ""
    text, found = re.subn(f"{begin}.*?{end}", lambda _: block, text, count=1, flags=re.DOTALL)
    path.write_text(text if found else f"{text}\n## {section.capitalize()}\n\n{block}\n")
