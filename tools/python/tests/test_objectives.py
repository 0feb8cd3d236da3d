"""Amounts, counts and many classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance

import pairnet
from pairnet import PairNetClassifier, PairNetRegressor

pytestmark = pytest.mark.filterwarnings("ignore::pairnet.DataWarning")


@pytest.fixture
def shops():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {"shop": random.integers(4, size=3000), "days": random.integers(1, 3, 3000)}
    )


def test_counts_are_measured_as_scikit_learn_does(shops):
    counts = np.random.default_rng(1).poisson(shops.days * (1 + shops.shop))
    model = PairNetRegressor(objective="poisson", exposure="days").fit(shops, counts)
    predicted = pairnet.load(model.to_bytes()).predict(shops)
    assert np.abs(predicted / (shops.days * (1 + shops.shop)) - 1).max() < 0.2
    deviance = mean_poisson_deviance(counts, predicted)
    assert model.evaluate(shops, counts)["deviance"] == pytest.approx(deviance, rel=1e-4)


def test_amounts_that_come_one_at_a_time_need_no_scaling(shops):
    model = PairNetRegressor()
    for row in shops.to_dict("records"):
        model.learn_one(row, 1e6 + 5e4 * row["shop"])
    assert model.predict_one({"shop": 2, "days": 1}) == pytest.approx(1.1e6, abs=5e3)


def test_many_classes_come_back_as_they_went_in(shops):
    labels = np.array(["north", "east", "south", "west"])[shops.shop]
    model = pairnet.load(PairNetClassifier().fit(shops, labels).to_bytes())
    model.partial_fit(shops[:100], labels[:100])
    model.learn_one({"shop": 1, "days": 1}, "east")
    assert model.info()["rows"] > 3100
    assert model.predict(shops).tolist() == labels.tolist()
    assert model.predict_one({"shop": 3, "days": 2}) == "west"
