"""What the classifiers add to every estimator's methods."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from . import _river
from ._base import Estimator
from ._labels import Classes
from ._native import spell_pair


class Classifier(ClassifierMixin, Estimator):
    """An estimator of two or more classes."""

    #: Whether even two classes get an output each, rather than one for the positive class.
    _is_always_multiclass: ClassVar[bool] = False
    #: River's name for taking any number of classes.
    _multiclass = True

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """For each row, the probability of each of `classes_`; NaN for a skipped bad row."""
        fitted = self._model()
        numbers = self._outputs(fitted, X)
        if fitted.outputs == 1:
            numbers = np.column_stack([1 - numbers, numbers])
        else:
            numbers = numbers.reshape(-1, fitted.outputs)
            # scikit-learn's metrics want rows that sum to 1 in double precision.
            numbers /= numbers.sum(axis=1, keepdims=True)
        return numbers[:, fitted.order]

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row."""
        probabilities = self.predict_proba(X)
        if np.isnan(probabilities).any():
            raise ValueError("a bad row that is skipped has no class; use predict_proba")
        classes: NDArray[Any] = self.classes_[probabilities.argmax(axis=1)]
        return classes

    def predict_proba_one(self, x: dict[Any, Any]) -> dict[Any, float]:
        """The probability of each class, for one row."""
        fitted = self._model()
        if fitted.is_numbered:
            x = fitted.renumbered(x)
        return fitted.engine.predict_proba_one(x, fitted.labels)

    def predict_one(self, x: dict[Any, Any]) -> Any:
        """The likeliest class of one row."""
        probabilities = self.predict_proba_one(x)
        return max(probabilities, key=probabilities.__getitem__)

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, sorted."""
        fitted = self._model()
        return fitted.classes.labels[fitted.order]

    def _first_classes(
        self, seen: NDArray[Any], *, may_guess: bool
    ) -> tuple[Classes, list[str], dict[str, Any]]:
        if self._is_always_multiclass or self.objective == "multiclass" or len(seen) > 2:
            classes = Classes.many(seen, may_lack_some=may_guess)
            if getattr(self, "objective", None) == "binary":
                raise ValueError(f"objective='binary' is for two classes, not {len(seen)}")
            return classes, classes.names(), {"classes": classes.names(), "objective": "multiclass"}
        if self.objective not in (None, "binary"):
            raise ValueError(
                "objective is 'binary' or 'multiclass'; PairNetRegressor has the others"
            )
        classes = Classes.pair(seen, self.positive, may_guess=may_guess)
        negative_name, positive_name = classes.names()
        names, positive = spell_pair(negative_name, positive_name, self._missing())
        return classes, names, {"positive": positive}


_river.register(Classifier, "Classifier")
