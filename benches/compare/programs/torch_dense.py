"""Times a dense network in PyTorch on IDX files, at its best thread count, and prints JSON."""

import argparse
import itertools
import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from ..process import CORES

Tensor = Any

PIXELS, CLASSES = 784, 10
BATCH, LEARNING_RATE = 128, 0.1
PREDICTION_BATCH = 2048
SINGLE_IMAGES = 2000


def read(images: Path, labels: Path) -> tuple[Tensor, Tensor]:
    pixels = torch.from_numpy(np.fromfile(images, np.uint8, offset=16)).view(-1, PIXELS)
    return pixels / 255, torch.from_numpy(np.fromfile(labels, np.uint8, offset=8)).long()


def build(hidden: list[int], activation: str) -> Any:
    layers = []
    for inputs, outputs in itertools.pairwise([PIXELS, *hidden, CLASSES]):
        linear = nn.Linear(inputs, outputs)
        nn.init.xavier_uniform_(linear.weight, gain=4 if activation == "sigmoid" else 1)
        layers += [linear, nn.Sigmoid() if activation == "sigmoid" else nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def fastest(work: Callable[[], None]) -> float:
    """The best of two runs at each thread count; the first run also warms up."""
    times = []
    for threads in {1, CORES}:
        torch.set_num_threads(threads)
        times += [seconds(work), seconds(work)]
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, nargs=2, help="images and labels")
    parser.add_argument("test", type=Path, nargs=2, help="images and labels")
    parser.add_argument("activation", choices=["sigmoid", "relu"])
    parser.add_argument("hidden", type=int, nargs="*")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    images, labels = read(*arguments.train)
    test_images, test_labels = read(*arguments.test)
    model = build(arguments.hidden, arguments.activation)
    optimizer = torch.optim.SGD(model.parameters(), lr=LEARNING_RATE)

    def epoch() -> None:
        for batch in torch.randperm(len(labels)).split(BATCH):
            optimizer.zero_grad()
            outputs = model(images.index_select(0, batch))
            nn.functional.cross_entropy(outputs, labels[batch]).backward()
            optimizer.step()

    def predict() -> None:
        for batch in images.split(PREDICTION_BATCH):
            model(batch).argmax(dim=1)

    record = {"epoch_ms": fastest(epoch) * 1e3}
    with torch.inference_mode():
        loss = nn.functional.cross_entropy(model(test_images), test_labels)
        if not loss < math.log(CLASSES) / 2:
            sys.exit(f"log loss {loss:.4f} is not below half of a constant's")
        record["predict_ns"] = fastest(predict) / len(labels) * 1e9
        torch.set_num_threads(1)
        singles = [seconds(model, image) * 1e9 for image in test_images[:SINGLE_IMAGES]]
    record["median_ns"] = statistics.median(singles)
    record["p99_ns"] = statistics.quantiles(singles, n=100)[-1]
    print(json.dumps(record))


if __name__ == "__main__":
    main()
