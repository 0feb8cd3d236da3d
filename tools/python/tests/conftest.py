import datetime as dt
import decimal
import io
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FLIGHTS = Path(__file__).parents[3] / "examples/flights.csv.gz"


@pytest.fixture(scope="session")
def flights():
    return pd.read_csv(FLIGHTS)


@pytest.fixture
def clicks():
    """Rows in which `site` and `device` matter only together, and their labels."""
    random = np.random.default_rng(0)
    site, device = random.integers(6, size=(2, 3000))
    X = pd.DataFrame(
        {"site": [f"s{n}" for n in site], "device": device, "noise": random.integers(9, size=3000)}
    )
    return X, ((site + device) % 2 ^ (random.random(3000) < 0.1)).astype(int)


@pytest.fixture
def every_type():
    """A table with a column of each type of cell, most of them with some cells missing."""
    choices = {
        "text": pd.Series(["a", 'say "é", twice', None]),
        "category": pd.Series(["x", "y", None], dtype="category"),
        "integer": pd.Series([7, -(2**53) - 1, None], dtype="Int64"),
        "double": pd.Series([0.1, -2.5e-3, None]),
        "single": pd.Series([0.1, 3, None], dtype="float32"),
        "decimal": pd.Series([decimal.Decimal("2.50"), decimal.Decimal("-0.01"), None]),
        "truth": pd.Series([True, False, None], dtype="boolean"),
        "day": pd.Series([dt.date(2024, 2, 29), dt.date(9999, 12, 31), None]),
        "moment": pd.Series(["2024-02-29 13:05:01.5", "1969-12-31", None], dtype="datetime64[us]"),
        "clock": pd.Series([dt.time(13, 5, 1), dt.time(0, 0), None]),
        "duration": pd.Series(["90s", "-1500ms", None], dtype="timedelta64[us]"),
        "period": pd.Series(["2024-02", "1969-12", None], dtype="period[M]"),
        "uuid": pd.Series([uuid.UUID(int=7), uuid.UUID(int=2**127), None]),
    }
    random = np.random.default_rng(0)
    picks = {name: random.integers(3, size=600) for name in choices}
    columns = {name: cells[picks[name]].reset_index(drop=True) for name, cells in choices.items()}
    return pd.DataFrame(columns).assign(label=(sum(picks.values()) > len(picks)).astype(int))


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the installed command in a temporary folder, which is the test's too."""
    monkeypatch.chdir(tmp_path)

    def run(words, status=0):
        script = Path(sys.executable).with_name("pairnet")
        done = subprocess.run([script, *words.split()], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run


@pytest.fixture
def scores(command):
    """The command's predictions, as the floats that it printed."""

    def predict(words):
        printed = np.loadtxt(io.StringIO(command(f"predict {words}")), np.float32, delimiter=",")
        # NumPy's comparisons pass for two empty arrays, and take NaN to equal NaN.
        assert printed.size > 0
        assert np.isfinite(printed).all()
        return printed

    return predict
