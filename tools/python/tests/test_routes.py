"""A table, and each of its columns, means the same by every way in."""

import json
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pairnet
from pairnet import PairNetClassifier


def served(model, rows):
    """The predictions of a server that runs for this one request."""
    script = Path(sys.executable).with_name("pairnet")
    words = [script, "serve", model, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            headers = {"Content-Type": "application/json"}
            body = '{"rows": [' + ",".join(rows) + "]}"
            request = urllib.request.Request(f"{address}/predict", body.encode(), headers)
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as got:
                return np.float32(json.load(got)["predictions"])
        finally:
            server.terminate()


@pytest.mark.parametrize("trained_on", ["t.csv", "t.jsonl", "t.parquet", "pandas", "polars"])
def test_every_type_of_cell_scores_alike_by_every_route(every_type, trained_on, command, scores):
    every_type.to_csv("t.csv", index=False)
    every_type.to_parquet("t.parquet")
    cells = {name: list(column.array) for name, column in every_type.items()}
    rows = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    plain = every_type.astype({"single": str}).astype(object).where(every_type.notna(), None)
    lines = [json.dumps(row, default=str) for row in plain.to_dict("records")]
    Path("t.jsonl").write_text("\n".join(lines))
    polars = pl.from_pandas(every_type.drop(columns=["uuid", "period"])).with_columns(
        uuid=pl.Series(cells["uuid"], dtype=pl.Object), period=pl.read_csv("t.csv")["period"]
    )

    frames = {"pandas": every_type, "polars": polars}
    model = PairNetClassifier().fit(frames.get(trained_on, trained_on), "label")
    model.save("m.pnet")
    expected = scores("m.pnet t.csv")
    for name in every_type.columns.drop("label"):
        # Each column counts, so a cell that any route misread would show.
        blank = model.predict_proba(every_type.assign(**{name: None}))
        assert (blank[:, 1] != expected)[every_type[name].notna()].mean() > 0.9, name
    routes = {
        "JSON lines": scores("m.pnet t.jsonl"),
        "Parquet": scores("m.pnet t.parquet"),
        "pandas": model.predict_proba(every_type)[:, 1],
        "Polars": model.predict_proba(polars)[:, 1],
        "dicts": [model.predict_proba_one(row)[1] for row in rows],
        "HTTP": served("m.pnet", lines),
    }
    for route, predictions in routes.items():
        np.testing.assert_array_equal(predictions, expected, route)


@pytest.mark.parametrize("label", [0, 2, 4])
@pytest.mark.parametrize("trained_on", ["frame", "file", "array"])
def test_integer_labels_mean_one_column_by_every_route(label, trained_on, command, scores):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(3, size=(2000, 5)))
    frame[label] = ((frame[1] == 0) ^ (random.random(2000) < 0.1)).astype(int)
    X, y = frame.drop(columns=label), frame[label]
    if trained_on == "array":
        X = X.set_axis(range(4), axis=1)
        frame = pd.concat([X, y.rename(4)], axis=1)
        model = PairNetClassifier().fit(X.to_numpy(), y.to_numpy())
    elif trained_on == "file":
        frame.to_csv("bare.csv", index=False, header=False)
        model = PairNetClassifier().fit(pairnet.Files("bare.csv", no_header=True), str(label + 1))
    else:
        model = PairNetClassifier().fit(X, y)
    model.save("m.pnet")
    model = pairnet.load("m.pnet")
    assert model.score(X, y) > 0.85

    expected = model.predict_proba(X)[:, 1]
    for data in (frame, frame.iloc[:, ::-1], X.iloc[:, ::-1], X.to_numpy(), X.to_dict("list")):
        np.testing.assert_array_equal(model.predict_proba(data)[:, 1], expected)
    by_row = [model.predict_proba_one(row)[1] for row in frame.to_dict("records")]
    np.testing.assert_array_equal(by_row, expected)
    X.to_csv("X.csv", index=False, header=False)
    np.testing.assert_array_equal(scores("m.pnet X.csv --no-header"), expected)
    if trained_on == "frame":
        frame.to_csv("headed.csv", index=False)
        np.testing.assert_array_equal(scores("m.pnet headed.csv"), expected)


def test_a_name_that_two_columns_could_have_is_refused(clicks):
    X, y = clicks
    with pytest.raises(ValueError, match="2 columns are named 'click'"):
        PairNetClassifier().fit(X.assign(Click=y, CLICK=1 - y), "click")
