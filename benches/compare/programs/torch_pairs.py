"""The pair network of width 1 in PyTorch: `torch_pairs FIELDS ROWS` prints its times as JSON.

The sparse form looks weight rows up; the dense form multiplies one-hot inputs by all of them.
Both take plain SGD steps, the cheapest that PyTorch has.
"""

import itertools
import json
import statistics
import sys
import time
from typing import Any

import torch
from torch.nn import functional

from ..process import CORES

Tensor = Any

VALUES = [1 << power for power in range(8, 17)]
BATCHES = (256, 1024, 4096, 16384)
PASSES = 3

# The dense form's time grows with N, so it gets few rows, and stops at 250 MB of input a batch.
DENSE_BATCH = 256
DENSE_ROWS = 2 * DENSE_BATCH
DENSE_MOST_VALUES = 1 << 14


class Network:
    def __init__(self, fields: int, values: int, unit: str, form: str) -> None:
        self.fields, self.values, self.unit, self.form = fields, values, unit, form
        self.first_rows = torch.arange(fields) * values
        self.weights = (torch.randn(fields * values, fields) * 0.1).requires_grad_()
        # Unit (i, j) joins field i's weight j with field j's weight i; (i, i) is a single.
        self.upper = torch.ones(fields, fields).triu(1)
        self.output = (torch.randn(fields, fields).sign() * 0.3).requires_grad_()
        self.hidden_bias = torch.zeros(fields, fields, requires_grad=True)
        self.bias = torch.zeros(1, requires_grad=True)

    def rows(self, batch: Tensor) -> Tensor:
        """[batch, field] value numbers → [batch, field, partner] weights."""
        if self.form == "sparse":
            return functional.embedding(batch + self.first_rows, self.weights, sparse=True)
        one_hot = torch.zeros(self.fields, len(batch), self.values)
        one_hot.scatter_(2, batch.T.unsqueeze(2), 1)
        return (one_hot @ self.weights.view(self.fields, self.values, -1)).transpose(0, 1)

    def logits(self, batch: Tensor) -> Tensor:
        # Whole squares, half of them masked, are faster than gathering the pairs.
        rows = self.rows(batch)
        if self.unit == "relu":
            hidden = (rows + rows.mT).add_(self.hidden_bias).relu_()
            return hidden.flatten(1) @ self.output.triu().flatten() + self.bias
        pairs = (rows * rows.mT).flatten(1) @ (self.output * self.upper).flatten()
        return pairs + rows.diagonal(dim1=1, dim2=2) @ self.output.diagonal() + self.bias

    def predict(self, batch: Tensor, _labels: Tensor) -> None:
        with torch.inference_mode():
            self.logits(batch).sigmoid()

    def learn(self, batch: Tensor, labels: Tensor) -> None:
        functional.binary_cross_entropy_with_logits(self.logits(batch), labels).backward()
        # The gradient is a mean over the batch, in which a weight row occurs but rarely.
        row_rate = 0.05 * min(len(batch), self.values)
        rates = [
            (self.weights, row_rate),
            (self.output, 0.05),
            (self.hidden_bias, 0.05),
            (self.bias, 0.5),
        ]
        with torch.no_grad():
            for parameter, rate in rates:
                if parameter.grad is not None:
                    parameter.add_(parameter.grad, alpha=-rate)
                    parameter.grad = None


def generate(fields: int, values: int, rows: int) -> tuple[Tensor, Tensor]:
    inputs = torch.randint(values, (rows, fields))
    logits = torch.randn(values)[inputs].sum(dim=1) * 2 / fields**0.5
    return inputs, torch.bernoulli(logits.sigmoid())


def one_pass(network: Network, work: str, data: tuple[Tensor, Tensor], batch: int) -> float:
    """Nanoseconds a row."""
    inputs, labels = data
    step = getattr(network, work)
    start = time.perf_counter_ns()
    for pair in zip(inputs.split(batch), labels.split(batch), strict=True):
        step(*pair)
    return (time.perf_counter_ns() - start) / len(labels)


def best_setting(fields: int, unit: str, work: str) -> tuple[int, int]:
    """The fastest batch size and thread count of the sparse form, at the middle N."""
    values = VALUES[len(VALUES) // 2]
    network = Network(fields, values, unit, "sparse")
    data = generate(fields, values, max(BATCHES))

    def nanoseconds(setting: tuple[int, int]) -> float:
        batch, threads = setting
        torch.set_num_threads(threads)
        return min(one_pass(network, work, data, batch) for _ in range(PASSES))

    return min(itertools.product(BATCHES, {1, CORES}), key=nanoseconds)


def measure(network: Network, rows: int, settings: dict[str, tuple[int, int]]) -> dict[str, Any]:
    inputs, labels = data = generate(network.fields, network.values, rows)
    record = {"model": network.unit, "form": network.form, "values": network.values}
    for work, (batch, threads) in settings.items():
        torch.set_num_threads(threads)
        times = [one_pass(network, work, data, batch) for _ in range(PASSES)]
        record |= {f"{work}_ns": statistics.median(times), f"{work}_batch": batch}

    with torch.inference_mode():
        loss = functional.binary_cross_entropy_with_logits(network.logits(inputs), labels)
        constant = functional.binary_cross_entropy(labels.mean().expand(rows), labels)
    if not loss < constant:
        sys.exit(f"{record}: log loss {loss:.4f} is not below a constant's {constant:.4f}")
    return record


def main() -> None:
    fields, rows = map(int, sys.argv[1:])
    torch.manual_seed(0)
    records = []
    for unit in ("product", "relu"):
        settings = {work: best_setting(fields, unit, work) for work in ("learn", "predict")}
        records += [measure(Network(fields, n, unit, "sparse"), rows, settings) for n in VALUES]
    settings = dict.fromkeys(("learn", "predict"), (DENSE_BATCH, CORES))
    for values in VALUES[: VALUES.index(DENSE_MOST_VALUES) + 1]:
        records.append(measure(Network(fields, values, "relu", "dense"), DENSE_ROWS, settings))
    print(json.dumps(records))


if __name__ == "__main__":
    main()
