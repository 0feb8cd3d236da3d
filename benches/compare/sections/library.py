"""Inside one process: the kernel beside the memory floor, one row's latency, and ranking."""

from ..bench import Bench
from ..report import at_least, at_most, number, paragraphs, table

TARGET_VALUES = 1 << 16


def run(bench: Bench) -> str:
    return paragraphs(_kernel(bench), _latency(bench), _ranking(bench), _c_call(bench))


def _kernel(bench: Bench) -> str:
    rows = []
    for record in bench.records("kernel"):
        row = [f"{record['values']:,}", number(record["load_ns"])]
        for key, target in (("predict_ns", 1.5), ("learn_ns", 2.5)):
            ratio = record[key] / record["load_ns"]
            has_target = record["values"] == TARGET_VALUES
            row += [
                number(record[key]),
                at_most(ratio, target) if has_target else number(ratio, "×"),
            ]
        rows.append(row)
    header = ["Values a field", "Load, ns", "Predict, ns", "Of loading", "Learn, ns", "Of loading"]
    return table(header, rows)


def _latency(bench: Bench) -> str:
    rows = [
        [
            record["case"],
            at_most(record["median_ns"], 500, " ns")
            if record["case"].startswith("Warm")
            else number(record["median_ns"], " ns"),
            at_most(record["p99_ns"], 2000, " ns"),
            at_most(record["allocations"], 0, ""),
        ]
        for record in bench.records("latency")
    ]
    return table(["One row from strings", "Median", "99th percentile", "Allocations"], rows)


def _ranking(bench: Bench) -> str:
    rows = [
        [
            number(whole := record["whole_ns"]),
            number(shared := record["shared_ns"]),
            at_least(whole / shared, 2),
            f"{record['greatest_difference']:.1e}",
        ]
        for record in bench.records("ranking")
    ]
    return table(
        ["Whole rows, ns a candidate", "With a shared context", "Gain", "Greatest difference"], rows
    )


def _c_call(bench: Bench) -> str:
    rows = [
        [
            number(record["rust_ns"]),
            number(record["c_ns"]),
            at_most(record["c_ns"] / record["rust_ns"], 1.1),
        ]
        for record in bench.records("c-call")
    ]
    return table(["Rust, ns a row", "Shared C library, ns a row", "Of Rust"], rows)
