"""Metrics, the best rows and the command's files, checked by other libraries."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

from pairnet import PairNetClassifier


def test_metrics_are_scikit_learns(clicks):
    X, y = clicks
    model = PairNetClassifier(ignore=["noise"]).fit(X, y)
    p = model.predict_proba(X)[:, 1]
    ours = model.evaluate(X, y, by="noise")
    assert ours["average_precision"] == pytest.approx(metrics.average_precision_score(y, p))
    assert ours["thresholds"]
    for line in ours["thresholds"]:
        flagged = p >= line["threshold"]
        assert line["precision"] == pytest.approx(metrics.precision_score(y, flagged))
        assert line["recall"] == pytest.approx(metrics.recall_score(y, flagged))
    groups = [(y[rows], p[rows]) for rows in X.groupby("noise").indices.values()]
    expected = {
        "auc": [metrics.roc_auc_score(y, p) for y, p in groups],
        "ndcg": [metrics.ndcg_score([y], [p]) for y, p in groups],
        "ndcg_at_10": [metrics.ndcg_score([y], [p], k=10) for y, p in groups],
    }
    for name, each in expected.items():
        assert ours["by_summary"][name] == pytest.approx(np.mean(each)), name


def test_the_top_rows_are_those_of_a_stable_sort(flights):
    model = PairNetClassifier(ignore=["dest"]).fit(flights, "label")
    scored = flights.assign(p=model.predict_proba(flights)[:, 1])
    best = scored.sort_values("p", ascending=False, kind="stable")
    assert model.predict_top(flights, 7)["row"].to_pylist() == best.index[:7].tolist()
    ours = model.predict_top(flights, 2, by="dest").to_pandas()
    assert sorted(ours["row"]) == sorted(best.groupby("dest").head(2).index)
    np.testing.assert_array_equal(ours["prediction"], scored["p"][ours["row"]])


def test_written_files_open_elsewhere_and_keep_their_types(every_type, command, scores):
    every_type.to_parquet("t.parquet")
    command("train t.parquet -o m")
    expected = scores("m t.parquet")
    predict = f"predict m t.parquet --with-columns {','.join(every_type.columns)} -o"
    for name in ("o.parquet", "o.jsonl", "o.csv.gz", "o.csv.zst"):
        command(f"{predict} {name}")
    original, written = pq.read_table("t.parquet"), pq.read_table("o.parquet")
    for name in original.column_names:
        assert written[name].to_pylist() == original[name].to_pylist(), name
        is_text = name in ("text", "category")
        assert written[name].type == ("string" if is_text else original[name].type), name
    lines = pl.read_ndjson("o.jsonl")
    for name in ("text", "integer", "double", "truth"):
        assert lines[name].to_list() == original[name].to_pylist(), name
    assert lines["uuid"].null_count() == original["uuid"].null_count
    for table in (written, lines, pd.read_csv("o.csv.gz"), pl.read_csv("o.csv.zst")):
        np.testing.assert_array_equal(np.asarray(table["prediction"], np.float32), expected)
