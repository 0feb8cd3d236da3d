"""Draws the report's plots as SVG files beside it."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

# Text stays text, and equal figures give equal files.
matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pairnet"})


def time_against_values(
    report: Path, name: str, title: str, lines: Mapping[str, Mapping[int, float]]
) -> str:
    """Plots nanoseconds a row on logarithmic axes, and returns the Markdown that shows it."""
    figure = Figure(figsize=(8.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for label, points in lines.items():
        style = "o-" if label.startswith("pairnet") else "s--"
        axes.plot(list(points), list(points.values()), style, label=label, markersize=4)
    axes.set_xscale("log", base=2)
    axes.set(title=title, xlabel="N, values a field", ylabel="ns a row", yscale="log")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)

    link = f"plots/{name}.svg"
    (report.parent / link).parent.mkdir(exist_ok=True)
    figure.savefig(report.parent / link, metadata={"Date": None, "Creator": None})
    return f"![{title}]({link})"
