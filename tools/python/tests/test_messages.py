"""Messages name options as Python has them, and the host knows every parameter."""

import inspect
import re

import pandas as pd
import pytest

import pairnet
from pairnet import Files, LogisticClassifier, MLPClassifier, PairNetClassifier, PairNetRegressor
from pairnet._native import Engine, option_names, spell_option

ESTIMATORS = [PairNetClassifier, LogisticClassifier, PairNetRegressor, MLPClassifier]
MULTICLASS = "PairNetClassifier(objective='multiclass')"
COMMAND_ONLY = {
    "config",
    "context",
    "learn",
    "predictions",
    "with-columns",
}


def arguments(*functions):
    return {name for function in functions for name in inspect.signature(function).parameters}


@pytest.mark.parametrize("name", option_names())
def test_every_option_is_spelled_as_something_that_python_has(name):
    spelled = spell_option(name, None)
    if name in COMMAND_ONLY:
        assert spelled == f"the command's --{name}"
    elif name == "kind":
        assert spelled == "the estimator's class"
    elif name == "resume":
        assert spelled == "`partial_fit`"
    elif name == "valid-label-file":
        assert spelled == "eval_set=Files(label_file=...)"
    elif of_files := re.fullmatch(r"Files\((\w+)=(True|\.\.\.)\)", spelled):
        assert of_files[1] in arguments(Files)
    else:
        keyword = re.fullmatch(r"`?(\w+)(`|=True|=False)", spelled)[1]
        assert keyword in arguments(
            *ESTIMATORS,
            PairNetClassifier.fit,
            PairNetClassifier.partial_fit,
            PairNetClassifier.predict_top,
            PairNetClassifier.explain,
            pairnet.merge,
        )


@pytest.mark.parametrize(
    ("name", "value", "spelled"),
    [
        ("ignore", "id", "ignore=['id']"),
        ("use", "it's a\\b", r"only=['it\'s a\\b']"),
        ("cross", "a,b", "crosses=[('a', 'b')]"),
        ("time", "at=%d/%m/%Y", "time={'at': '%d/%m/%Y'}"),
        ("label", "3", "y='3'"),
        ("weight", "w", "sample_weight='w'"),
        ("epochs", "3", "epochs=3"),
        ("decimal", ",", "Files(decimal=',')"),
        ("kind", "pairs", "PairNetClassifier"),
        ("kind", "logistic", "LogisticClassifier"),
        ("kind", "softmax", "MLPClassifier(hidden=())"),
        ("kind", "mlp", "MLPClassifier"),
    ],
)
def test_a_value_is_spelled_as_a_python_expression(name, value, spelled):
    assert spell_option(name, value) == spelled


def test_an_error_says_what_to_pass(clicks):
    X, y = clicks
    with pytest.raises(ValueError, match="`l1` and `l2` are for the ftrl optimizer"):
        LogisticClassifier(optimizer="sgd", l1=1).fit(X, y)


def test_advice_says_what_to_pass(clicks):
    X, y = clicks
    with pytest.warns(pairnet.DataWarning, match=r"ignore=\['id'\]"):
        model = PairNetClassifier().fit(X.assign(id=[f"u{row}" for row in range(len(X))]), y)
    assert model.report_["advice"][0].endswith("ignore=['id']")


def test_a_skipped_row_says_what_to_pass(tmp_path):
    pd.DataFrame({"label": [1, 0, "x"], "a": list("abc")}).to_csv(tmp_path / "a.csv", index=False)
    with pytest.warns(pairnet.DataWarning, match="name one with `positive`"):
        model = PairNetClassifier().fit(Files(tmp_path / "a.csv", skip_bad_rows=True))
    assert model.report_["skipped"]["examples"][0].endswith(
        "name one with `positive`; for more classes, train with " + MULTICLASS
    )


@pytest.mark.parametrize("name", sorted(arguments(*ESTIMATORS) - {"n_jobs", "random_state"}))
def test_the_host_reads_each_parameter(name):
    """It passes over a key that it does not know, so a misspelled parameter would do nothing."""
    with pytest.raises(ValueError, match=f"the parameter {name}: invalid type"):
        Engine.untrained(f'{{"{name}": {{}}}}', ["a"])


def test_a_bad_seed_has_its_python_name(clicks):
    with pytest.raises(ValueError, match="the parameter random_state"):
        PairNetClassifier(random_state=-1).fit(*clicks)
