"""What River asks of an estimator, beyond learning and predicting one row at a time."""

import contextlib
import copy
from importlib import import_module
from typing import Any, Self

from sklearn.base import BaseEstimator, clone


class RiverEstimator(BaseEstimator):
    """River's names for what an estimator of scikit-learn already has."""

    _supervised = True

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A copy with these parameters changed. It has learned nothing, unless that is included."""
        twin: Self = copy.deepcopy(self) if include_attributes else clone(self)
        twin.set_params(**(new_params or {}))
        return twin

    def _get_params(self) -> Any:
        return self.get_params()

    @property
    def _raw_memory_usage(self) -> int:
        """The size of the model's file, which holds all that it keeps while it learns."""
        return len(self.to_bytes()) if self.__sklearn_is_fitted__() else 0


def register(estimator: type[RiverEstimator], kind: str) -> None:
    """Makes a class count as River's `Classifier` or `Regressor`, if River is installed."""
    with contextlib.suppress(ImportError):
        getattr(import_module("river.base"), kind).register(estimator)
