"""The server under load, over loopback, with its clients on the same cores."""

from ..bench import Bench
from ..report import at_least, at_most, number, paragraphs, table


def run(bench: Bench) -> str:
    records = bench.records("serve", PAIRNET=str(bench.pairnet.binary))
    single, ranking, mixed = records
    speed = [
        ["`/health`, requests a second", number(single["health_per_s"])],
        ["One row, requests a second", number(single["predict_per_s"])],
        ["One row, of the rate of `/health`", at_least(100 * single["share"], 80, "%")],
        ["500 candidates, median", number(ranking["median_us"], " µs")],
        ["500 candidates, 99th percentile", at_most(ranking["p99_us"], 1000, " µs")],
    ]
    memory = ", ".join(str(mixed[f"{third}_mb"]) for third in ("first", "middle", "last"))
    minute = [
        ["Requests", f"{mixed['requests']:,}"],
        ["Failed", at_most(mixed["failed"], 0, "")],
        ["Rows learned", f"{mixed['learned_rows']:,}"],
        ["Checkpoints, reloads", f"{mixed['checkpoints']}, {mixed['reloads']}"],
        ["One row, 99th percentile", number(mixed["single_p99_us"], " µs")],
        ["One row, slowest", number(mixed["single_worst_us"] / 1000, " ms")],
        ["100 rows to learn, slowest", number(mixed["learn_worst_us"] / 1000, " ms")],
        ["Most resident memory in each 20 seconds", f"{memory} MB"],
    ]
    return paragraphs(
        table(["Predicting", "Measured"], speed),
        table([f"A mixed minute, on a model of {mixed['model_mb']} MB", "Measured"], minute),
    )
