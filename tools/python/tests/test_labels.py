"""Labels keep their spelling between files, frames and saved models."""

import decimal

import numpy as np
import pandas as pd
import pytest

import pairnet
from pairnet import MLPClassifier, PairNetClassifier

# The table's one column is meant to give the label away.
pytestmark = pytest.mark.filterwarnings("ignore:'x' all but decides the label")

USUAL = [("No", "Yes"), ("NO", "YES"), ("FALSE", "TRUE"), ("-1", "1"), ("0", "1")]


@pytest.fixture
def table(command):
    """Writes `train.csv`, whose `x` tells two labels apart, and gives it as pandas reads it."""

    def write(classes):
        x = np.arange(400) % 2
        pd.DataFrame({"x": x, "label": np.array(classes)[x]}).to_csv("train.csv", index=False)
        frame = pd.read_csv("train.csv")
        return frame[["x"]], frame["label"]

    return write


@pytest.mark.parametrize("classes", USUAL)
@pytest.mark.parametrize("kind", ["pairs", "softmax"])
def test_the_commands_model_has_the_labels_that_pandas_reads(table, command, kind, classes):
    X, y = table(classes)
    command(f"train train.csv --kind {kind} -o m")
    model = pairnet.load("m")
    assert model.predict(X).tolist() == y.tolist()
    assert model.partial_fit(X[:1], y[:1]).partial_fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(("classes", "positive"), [(("1.0", "2.0"), "2.0"), (("b", "a"), "A")])
def test_a_named_positive_is_spelled_as_in_the_data(table, command, classes, positive):
    X, y = table(classes)
    command(f"train train.csv --positive {positive} -o m")
    assert pairnet.load("m").predict(X).tolist() == y.tolist()


@pytest.mark.parametrize("first", ["No", "Yes"])
def test_one_label_in_another_spelling_renames_both_classes(table, first):
    X, _ = table(("0", "1"))
    model = PairNetClassifier().fit("train.csv")
    model.learn_one({"x": int(first == "Yes")}, first)
    assert model.predict(X[:2]).tolist() == ["No", "Yes"]


def test_classes_name_the_labels_of_a_file(table):
    X, y = table(("cat", "dog"))
    assert PairNetClassifier().partial_fit("train.csv", classes={"dog", "cat"}).score(X, y) == 1


@pytest.mark.parametrize(
    "classes",
    [np.array([decimal.Decimal(0), decimal.Decimal(1)]), np.array(["ham", "spam"], dtype="T")],
)
def test_a_loaded_model_goes_on_with_labels_that_json_has_no_type_for(clicks, classes):
    X, y = clicks
    model = PairNetClassifier(epochs=1, auto_crosses=0).fit(X, classes[y])
    loaded = pairnet.load(model.to_bytes())
    loaded.partial_fit(X, classes[y])
    model.partial_fit(X, classes[y])
    assert loaded.info()["rows"] == 2 * len(X)
    assert loaded.to_bytes() == model.to_bytes()


@pytest.mark.parametrize("kind", [PairNetClassifier, MLPClassifier])
def test_a_batch_with_nothing_to_learn_changes_no_model_and_starts_none(table, kind):
    X, y = table(("0", "1"))
    model = kind().fit(X, y)
    before = model.to_bytes()
    assert model.partial_fit(X[:0], y[:0]).partial_fit(X, y, sample_weight=0).to_bytes() == before
    with pytest.raises(ValueError, match="no rows to use"):
        kind().partial_fit(X[:0], y[:0])


def test_a_perceptron_refuses_other_classes_for_a_later_file(table):
    table(("cat", "dog"))
    model = MLPClassifier().partial_fit("train.csv", classes=["cat", "dog"])
    model.partial_fit("train.csv", classes=["cat", "dog"])
    with pytest.raises(ValueError, match="the list of classes"):
        model.partial_fit("train.csv", classes=["cat", "dog", "fox"])


def test_a_perceptron_asks_for_its_classes():
    with pytest.raises(ValueError, match="classes="):
        MLPClassifier().partial_fit([[1.0], [2.0]], [0, 0])
