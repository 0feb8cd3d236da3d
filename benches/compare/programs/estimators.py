"""Times one call of a Python interface on a CSV file, and prints its seconds and log loss."""

import argparse
import json
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..dataset import log_loss

Row = dict[str, str]
#: What makes a learner's arguments of a row and its label, what learns, and what predicts a row.
Learner = tuple[Callable[[Row, int], tuple[Any, ...]], Callable[..., Any], Callable[[Row], float]]


def ours() -> Learner:
    import pairnet

    model = pairnet.PairNetClassifier()
    return lambda row, y: (row, y), model.learn_one, lambda row: model.predict_proba_one(row)[1]


def vowpal_wabbit() -> Learner:
    import vowpalwabbit

    def line(row: Row) -> str:
        return "| " + " ".join(f"{name}={value}" for name, value in row.items())

    model = vowpalwabbit.Workspace("--quiet --loss_function logistic --link logistic -b 22")
    return (
        lambda row, y: (f"{2 * y - 1} {line(row)}",),
        model.learn,
        lambda row: model.predict(line(row)),
    )


def river() -> Learner:
    from river import linear_model, optim

    def one_hot(row: Row) -> dict[str, int]:
        return {f"{name}={value}": 1 for name, value in row.items()}

    model = linear_model.LogisticRegression(optim.AdaGrad(0.1))
    return (
        lambda row, y: (one_hot(row), y),
        model.learn_one,
        lambda row: model.predict_proba_one(one_hot(row))[True],
    )


LEARNERS = {"pairnet": ours, "vowpalwabbit": vowpal_wabbit, "river": river}


def learn_rows(name: str, train: Any, test: Any) -> tuple[float, Any]:
    """Rows are put in the learner's own form just before their turn, outside the timing."""
    arguments_of, learn, predict = LEARNERS[name]()
    labels, seconds = train.pop("label").tolist(), 0.0
    for start, end in pairwise([*range(0, len(labels), 1000), len(labels)]):
        calls = list(map(arguments_of, train[start:end].to_dict("records"), labels[start:end]))
        began = time.perf_counter()
        for arguments in calls:
            learn(*arguments)
        seconds += time.perf_counter() - began
    return seconds, np.array([predict(row) for row in test.to_dict("records")])


def fit_frame(train: Any, test: Any) -> tuple[float, Any]:
    import pairnet

    model, labels = pairnet.PairNetClassifier(shuffle=False), train.pop("label")
    began = time.perf_counter()
    model.fit(train, labels)
    return time.perf_counter() - began, model.predict_proba(test)[:, 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("call", choices=["fit", *LEARNERS])
    parser.add_argument("train")
    parser.add_argument("test")
    arguments = parser.parse_args()
    train, test = (pd.read_csv(path, dtype=str) for path in (arguments.train, arguments.test))
    train["label"], labels = train["label"].astype(int), test.pop("label").to_numpy(float)
    if arguments.call == "fit":
        seconds, probabilities = fit_frame(train, test)
    else:
        seconds, probabilities = learn_rows(arguments.call, train, test)
    print(json.dumps({"seconds": seconds, "loss": log_loss(labels, probabilities)}))


if __name__ == "__main__":
    main()
