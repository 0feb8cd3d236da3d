"""One row at a time, merging, explaining, and life among threads, forks and signals."""

import copy
import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from river import compose, evaluate, metrics
from sklearn.metrics import log_loss

import pairnet
from pairnet import MLPClassifier, PairNetClassifier


def test_rows_one_at_a_time_teach_what_a_table_does(clicks):
    X, y = clicks
    model = PairNetClassifier()
    assert model.predict_proba_one({"site": "s1"}) == {False: 0.5, True: 0.5}
    for at, (row, label) in enumerate(zip(X.to_dict("records"), y, strict=True)):
        model.learn_one(dict(reversed(row.items())) if at % 2 else row, label)
    expected = PairNetClassifier(shuffle=False, window=0).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(model.predict_proba(X), expected)
    row = {name.upper(): cell for name, cell in X.iloc[0].items()}
    assert model.predict_proba_one(row) == {0: expected[0, 0], 1: expected[0, 1]}
    assert model.predict_one(row) == expected[0].argmax()


def test_a_bad_row_changes_nothing():
    model = PairNetClassifier()
    with pytest.raises(ValueError, match="classes="):
        model.learn_one({"a": 1, "b": 2}, "spam")
    model.learn_one({"a": 1, "b": 2}, "spam", classes=["ham", "spam"])
    before = model.to_bytes()
    with pytest.raises(ValueError, match="no column is named 'b'"):
        model.learn_one({"a": 1}, "ham")
    with pytest.raises(ValueError, match="'eggs' is none of"):
        model.learn_one({"a": 1, "b": 2}, "eggs")
    with pytest.raises(ValueError, match="the weight"):
        model.learn_one({"a": 1, "b": 2}, "ham", -1)
    with pytest.raises(TypeError, match="no text to be known by"):
        model.learn_one({"a": 1, "b": object()}, "ham")
    assert model.to_bytes() == before


def test_a_loaded_model_goes_on_learning(clicks, tmp_path):
    X, y = clicks
    model = PairNetClassifier(epochs=1).fit(X, y)
    model.save(tmp_path / "m.pnet")
    loaded = pairnet.load(tmp_path / "m.pnet")
    for one in (model, loaded):
        one.learn_one(X.iloc[0].to_dict(), 1)
    assert loaded.info()["rows"] == len(X) + 1
    loaded.save(tmp_path / "m.pnet")
    assert (tmp_path / "m.pnet").read_bytes() == model.to_bytes()


def test_merging_gives_the_commands_model(flights, command):
    base = PairNetClassifier().fit(flights[:10_000], "label")
    parts = [flights[10_000:30_000], flights[30_000:50_000]]
    copies = [copy.deepcopy(base).partial_fit(part, "label") for part in parts]
    for name, model in zip(("base", "a", "b"), (base, *copies), strict=True):
        model.save(name)
    command("merge a b --base base -o merged")
    merged = pairnet.merge(copies, base=base)
    test = flights[70_000:]
    assert merged.to_bytes() == pairnet.load("merged").to_bytes()
    losses = [log_loss(test["label"], model.predict_proba(test)) for model in (merged, *copies)]
    assert losses[0] < min(losses[1:])
    with pytest.raises(ValueError, match=r"model 1 and model 2 .* differ in their width"):
        pairnet.merge([base, PairNetClassifier(width=1).fit(flights[:10_000], "label")])


def test_explain_finds_the_pair_and_keeps_names_as_text(clicks):
    X, y = clicks
    X = X.rename(columns={"noise": "<script>"})
    explanation = PairNetClassifier().fit(X, y).explain(X)
    assert explanation.to_pandas().iloc[0, :2].tolist() == ["pair", "site*device"]
    assert explanation.best_pairs[0] == ("site", "device")
    assert pl.DataFrame(explanation).shape == (6, 3)
    assert "site*device" in repr(explanation)
    page = explanation._repr_html_()
    assert "<svg" in page
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_a_rows_contributions_sum_to_its_logit(clicks):
    X, y = clicks
    model = PairNetClassifier().fit(X, y)
    logits = model.explain(X, per_row=True, top=2).to_pandas().groupby("row")["contribution"].sum()
    np.testing.assert_allclose(1 / (1 + np.exp(-logits)), model.predict_proba(X)[:, 1], atol=1e-5)


def test_threads_share_an_estimator_and_lose_no_row(clicks):
    X, y = clicks
    model = PairNetClassifier()
    rows = X.to_dict("records")
    together = threading.Barrier(4)

    def work(thread):
        together.wait()
        if thread % 2:
            model.partial_fit(X, y)
        for row, label in zip(rows[:500], y, strict=False):
            model.learn_one(row, label)
            model.predict_proba_one(row)
        return model.score(X, y)

    with ThreadPoolExecutor(4) as pool:
        assert min(pool.map(work, range(4))) > 0.8
    assert model.info()["rows"] == 2 * len(X) + 4 * 500


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_predicts_and_fits(clicks):
    X, y = clicks
    model = PairNetClassifier().fit(X, y)
    expected = model.predict_proba(X)

    def child():
        np.testing.assert_array_equal(model.predict_proba(X), expected)
        np.testing.assert_array_equal(model.fit(X, y).predict_proba(X), expected)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0


@pytest.mark.parametrize("kind", [PairNetClassifier, MLPClassifier])
def test_ctrl_c_ends_a_fit_that_would_not_end(clicks, kind):
    """The signal comes from a Python thread, which could not run if the fit kept the GIL."""
    X, y = clicks
    model = kind(epochs=10**9, ignore=["site"])
    # A process that was started in the background begins with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert not hasattr(model, "classes_")


def test_river_evaluates_an_estimator_alone_and_in_a_pipeline(clicks):
    X, y = clicks
    rows = list(zip(X.to_dict("records"), y == 1, strict=True))
    pipeline = compose.Discard("noise") | PairNetClassifier()
    for model in (PairNetClassifier(), pipeline, pipeline.clone()):
        both = metrics.Accuracy() + metrics.LogLoss()
        accuracy, loss = evaluate.progressive_val_score(rows, model, both, show_memory=True).get()
        assert accuracy > 0.8
        assert loss < 0.5
    assert pipeline["PairNetClassifier"].info()["columns"] == ["site", "device"]
