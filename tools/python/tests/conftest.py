import io
import subprocess
import sys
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
