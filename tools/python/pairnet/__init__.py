"""Fast online learning from categorical data, with a hidden unit for every pair of fields."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._native import VERSION as __version__

__all__ = [
    "DataWarning",
    "Explanation",
    "Files",
    "LogisticClassifier",
    "MLPClassifier",
    "PairNetClassifier",
    "PairNetRegressor",
    "Report",
    "__version__",
    "load",
    "merge",
]

if TYPE_CHECKING:
    from ._estimators import (
        LogisticClassifier,
        MLPClassifier,
        PairNetClassifier,
        PairNetRegressor,
        load,
        merge,
    )
    from ._explanation import Explanation
    from ._inputs import DataWarning, Files
    from ._report import Report
else:
    _HOMES = {
        "DataWarning": "._inputs",
        "Explanation": "._explanation",
        "Files": "._inputs",
        "Report": "._report",
    }

    def __getattr__(name):
        """Imports on first use, so that the command does not wait for scikit-learn."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES.get(name, "._estimators"), __name__), name)

    def __dir__():
        return __all__
