"""Under a limit on memory, `fit` raises an exception, and the interpreter lives on."""

import subprocess
import sys

import pytest

PROGRAM = """
import resource
import numpy as np
import pyarrow as pa
from pairnet import LogisticClassifier

codes = pa.array(np.arange(5_000_000) % 7, pa.int8())
labels = np.arange(len(codes)) % 2
table = pa.table({f"c{number}": codes for number in range(40)})
model = LogisticClassifier(n_jobs=2).fit(table[:1000], labels[:1000])

with open("/proc/self/statm") as figures:
    held = int(figures.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 500_000_000, resource.RLIM_INFINITY))
try:
    model.fit(table, labels)
except MemoryError as error:
    print(error)
model.fit(table[:1000], labels[:1000])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_rows_that_do_not_fit_raise_memory_error():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "out of memory for the rows" in done.stdout
