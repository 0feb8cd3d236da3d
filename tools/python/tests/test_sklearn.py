"""The estimators in scikit-learn's own machinery."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import pairnet
from pairnet import LogisticClassifier, MLPClassifier, PairNetClassifier, PairNetRegressor

ONLINE = "a row of weight 2 is one longer step, which is not two steps"


def expected_failures(estimator):
    failures = {"check_sample_weight_equivalence_on_dense_data": ONLINE}
    if isinstance(estimator, MLPClassifier):
        failures["check_sample_weight_equivalence_on_sparse_data"] = ONLINE
    return failures


@pytest.mark.filterwarnings("ignore::pairnet.DataWarning")
@parametrize_with_checks(
    [PairNetClassifier(), LogisticClassifier(), PairNetRegressor(), MLPClassifier(hidden=(16,))],
    expected_failed_checks=expected_failures,
    xfail_strict=True,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_search_over_a_pipeline_prefers_pairs_to_their_absence(clicks):
    pipeline = make_pipeline(FunctionTransformer(), LogisticClassifier())
    grid = {"logisticclassifier__crosses": [None, [("site", "device")]]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=3).fit(*clicks)
    assert search.best_params_ == {"logisticclassifier__crosses": [("site", "device")]}
    assert search.best_score_ > -0.45


def test_cross_validation_runs_in_worker_processes(clicks):
    assert cross_val_score(PairNetClassifier(), *clicks, cv=2, n_jobs=2).min() > 0.85


@pytest.mark.parametrize(
    "classes",
    [(False, True), (-1, 1), (1, 2), (1.0, 5.0), ("ham", "spam"), ("A", "a"), ("None", "Some")],
)
def test_any_two_labels_come_back_as_they_went_in(clicks, classes, tmp_path):
    X, y = clicks
    labels = np.array(classes)[y]
    model = PairNetClassifier().fit(X, labels)
    model.save(tmp_path / "m.pnet")
    expected = PairNetClassifier().fit(X, y).predict_proba(X)
    for copy in (model, pickle.loads(pickle.dumps(model)), pairnet.load(tmp_path / "m.pnet")):
        assert copy.classes_.tolist() == list(classes)
        assert copy.predict(X).dtype == labels.dtype
        np.testing.assert_array_equal(copy.predict_proba(X), expected)
        assert copy.partial_fit(X, labels).score(X, labels) > 0.85


def test_fit_shuffles_rows_that_are_sorted_by_label(clicks):
    X, y = clicks
    order = np.argsort(y, kind="stable")
    model = PairNetClassifier().fit(X.iloc[order], y[order])
    assert log_loss(y, model.predict_proba(X)) < 0.4
    with pytest.warns(pairnet.DataWarning, match="sorted by label, so they have been shuffled"):
        model.set_params(shuffle=False).fit(X.iloc[order], y[order])
    assert log_loss(y, model.predict_proba(X)) < 0.4


def test_partial_fits_add_up_to_one_fit_in_order(clicks):
    X, y = clicks
    pieces = PairNetClassifier(window=0)
    for start in range(0, len(X), 700):
        pieces.partial_fit(X[start : start + 700], y[start : start + 700])
    assert pieces.to_bytes() == PairNetClassifier(shuffle=False, window=0).fit(X, y).to_bytes()


@pytest.mark.parametrize("classes", [(0, 1), (-1, 1), (False, True), ("no", "yes")])
@pytest.mark.parametrize("first", [0, 1])
def test_the_first_batch_may_have_one_of_the_usual_labels(clicks, classes, first):
    X, y = clicks
    labels = np.array(classes)[y]
    model = PairNetClassifier().partial_fit(X[y == first][:5], labels[y == first][:5])
    assert model.partial_fit(X, labels).classes_.tolist() == list(classes)
    assert model.score(X, labels) > 0.85


def test_other_labels_must_be_named_for_a_first_batch_of_one_class(clicks):
    X, y = clicks
    labels = np.array(["ham", "spam"])[y]
    with pytest.raises(ValueError, match="name both with classes="):
        PairNetClassifier().partial_fit(X[y == 1], labels[y == 1])
    model = PairNetClassifier().partial_fit(X[y == 1][:5], labels[y == 1][:5], ["spam", "ham"])
    assert model.partial_fit(X, labels).score(X, labels) > 0.85
    with pytest.raises(ValueError, match="'eggs' is none of the model's classes"):
        model.partial_fit(X[:1], ["eggs"])


@pytest.mark.filterwarnings("ignore:the model is no better than a constant")
@pytest.mark.parametrize("kind", [PairNetClassifier, MLPClassifier])
def test_weights_count_and_may_come_and_go(clicks, kind):
    X, y = clicks
    X = X[["noise"]]
    model = kind().fit(X, y, sample_weight=np.where(y == 1, 4.0, 1.0))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.8, abs=0.06)
    assert model.feature_names_in_.tolist() == ["noise"]
    assert model.partial_fit(X, y).predict_proba(X)[:, 1].mean() < 0.7
    assert model.partial_fit(X, y, sample_weight=1.0 - y).predict_proba(X)[:, 1].mean() < 0.3


def test_the_perceptron_tells_ten_classes_apart():
    X, y = load_digits(return_X_y=True)
    names = np.array(list("jihgfedcba"))[y]
    model = MLPClassifier(hidden=(32,)).fit(X[::2], names[::2])
    assert model.score(X[1::2], names[1::2]) > 0.93
    row = {str(number): cell for number, cell in enumerate(X[1], 1)}
    one = model.predict_proba_one(row)
    np.testing.assert_allclose(
        [one[c] for c in model.classes_], model.predict_proba(X[1:2])[0], atol=1e-6
    )
    model.learn_one(row, names[1])
    assert model.info()["rows"] == 12 * len(X[::2]) + 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 3}, "the width must be 1, 2, 4, 8 or 16"),
        ({"width": "wide"}, "the parameter width: invalid type"),
        ({"optimizer": "adam"}, "none of 'adagrad', 'sgd', 'ftrl'"),
        ({"multi": ["site"]}, "multi maps each column to its separator"),
        ({"numeric": ["age"]}, "no column is named 'age'"),
    ],
)
def test_a_bad_parameter_is_named(clicks, options, message):
    with pytest.raises(ValueError, match=message):
        PairNetClassifier(**options).fit(*clicks)


@pytest.mark.parametrize("kind", [PairNetClassifier, MLPClassifier])
def test_eval_set_is_measured_in_any_form(clicks, kind, tmp_path):
    X, y = clicks
    X = X.assign(site=X["site"].str[1:].astype(int))
    y = np.array(["ham", "spam"])[y]
    frame = X.assign(label=y)
    frame[:2000].to_csv(train := tmp_path / "train.csv", index=False)
    frame[2000:].to_csv(valid := tmp_path / "valid.csv", index=False)
    pair = (X[2000:], y[2000:])
    numbers = X.to_numpy(float)
    options = {"positive": "spam"} if kind is PairNetClassifier else {}
    for arguments, eval_set in [
        ((X[:2000], y[:2000]), pair),
        ((X[:2000], y[:2000], np.full(2000, 2)), [pair]),
        ((X[:2000], y[:2000]), valid),
        ((frame[:2000], "label"), frame[2000:]),
        ((numbers[:2000], y[:2000]), (numbers[2000:], y[2000:])),
        ((train,), valid),
        ((train,), pair),
    ]:
        model = kind(**options).fit(*arguments, eval_set=eval_set)
        expected = log_loss(y[2000:], model.predict_proba(numbers[2000:]))
        assert model.report_["valid"]["log_loss"] == pytest.approx(expected, abs=1e-5)
    with pytest.raises(ValueError, match="eval_set takes one"):
        model.fit(X, y, eval_set=[pair, pair])
    with pytest.raises(ValueError, match="only one of `holdout`, `holdout_last` and `eval_set`"):
        kind(holdout_last=0.1).fit(X, y, eval_set=pair)


def test_partial_fit_holds_nothing_out(clicks):
    X, y = clicks
    assert PairNetClassifier(holdout_last=0.5).fit(X, y).info()["rows"] == len(X) / 2
    assert PairNetClassifier(holdout_last=0.5).partial_fit(X, y).info()["rows"] == len(X)


def test_a_mask_picks_columns(clicks):
    X, y = clicks
    assert PairNetClassifier(ignore=X.columns == "site").fit(X, y).info()["columns"] == [
        "device",
        "noise",
    ]
    numbers = np.random.default_rng(0).normal(size=(len(y), 3)).round(2) + y[:, None]
    masked = PairNetClassifier(categorical=[False, False, True]).fit(numbers, y)
    assert masked.to_bytes() == PairNetClassifier(categorical=[2]).fit(numbers, y).to_bytes()
    with pytest.raises(ValueError, match="a mask has 2 entries, but X has 3"):
        PairNetClassifier(categorical=[True, False]).fit(X, y)


def test_a_generator_gives_the_seed(clicks):
    models = [PairNetClassifier(random_state=np.random.default_rng(seed)) for seed in (1, 1, 2)]
    first, same, other = (model.fit(*clicks).to_bytes() for model in models)
    assert first == same != other
