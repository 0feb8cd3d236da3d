"""The estimators, and the functions that give one: `load` and `merge`.

A parameter has the name of the command's option. `None` is the command's default, or for a model
that goes on learning, whatever it has.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin, clone

from . import _river
from ._base import Estimator
from ._classifier import Classifier
from ._explanation import CONTRIBUTIONS, VALUE_EFFECTS, Explanation
from ._fitted import Fitted
from ._inputs import Column, FilePath, warn
from ._labels import encode
from ._native import Engine
from ._options import Features

Columns: TypeAlias = Sequence[Column] | NDArray[np.bool_] | None
Groups: TypeAlias = Sequence[Sequence[Column]] | None
Separators: TypeAlias = Mapping[Column, str] | None
Times: TypeAlias = Mapping[Column, str | None] | Sequence[Column] | None
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None


class SparseEstimator(Estimator):
    """A model that learns from categories."""

    def explain(
        self,
        X: Any,
        *,
        values: bool = False,
        per_row: bool = False,
        top: int = 5,
        baseline: Any = None,
    ) -> Explanation:
        """Ranks the fields and pairs by the log loss that the model would lose on `X` without them.

        With `values`, it lists the `top` values and combinations that raise the prediction most,
        and those that lower it most.

        With `per_row`, it lists the `top` largest contributions to each row's logit, and then the
        rest of the logit, whose `fields` is null. They are measured from an average row of
        `baseline`, or else of `X`.
        """
        if values and per_row:
            raise ValueError("give either values or per_row")
        if baseline is not None and not per_row:
            raise ValueError("baseline is for per_row=True")
        fitted = self._model()
        source = self._unlabelled(fitted, X)
        if per_row:
            typical = None if baseline is None else self._unlabelled(fitted, baseline)
            columns, warnings = fitted.engine.contributions(source, typical, top, self._threads())
            warn(warnings)
            return Explanation(pa.table(list(columns), schema=CONTRIBUTIONS))
        if values:
            text, warnings = fitted.engine.value_effects(source, top, self._threads())
            warn(warnings)
            effects = json.loads(text)
            listed = [
                {**effect, "kind": kind}
                for kind in ("value", "combination")
                for effect in effects[f"{kind}s"]
            ]
            return Explanation(pa.Table.from_pylist(listed, VALUE_EFFECTS))
        text, heat_map, warnings = fitted.engine.importance(source, self._threads())
        warn(warnings)
        ranking = json.loads(text)
        rows = [
            {"kind": kind, "fields": "*".join(ranked["fields"]), "score": ranked["score"]}
            for kind in ("field", "pair", "interaction")
            for ranked in ranking[f"{kind}s"]
        ]
        rows.sort(key=lambda row: -row["score"])
        best_pairs = [tuple(ranked["fields"]) for ranked in ranking["pairs"][:5]]
        return Explanation(pa.Table.from_pylist(rows), heat_map, best_pairs)


class SparseClassifier(Classifier, SparseEstimator):
    """A classifier that learns from categories, one row at a time if need be."""

    def learn_one(
        self, x: dict[Any, Any], y: Any, w: float = 1.0, *, classes: ArrayLike | None = None
    ) -> None:
        """Learns from one row of weight `w`. A row that fails leaves the model as it was.

        If this is the first row, its keys become the columns: categories, unless named `numeric`.
        It then needs `classes`, unless they are 0/1, -1/1, False/True or no/yes.
        """
        try:
            fitted = self._fitted
            position = fitted.positions[y]
        except (AttributeError, KeyError):
            self._learn_new_label(x, y, w, classes)
        else:
            fitted.engine.learn_one(fitted.renumbered(x) if fitted.is_numbered else x, position, w)

    def _learn_new_label(
        self, x: dict[Any, Any], y: Any, w: float, given: ArrayLike | None
    ) -> None:
        """Learns from the first row, or from one whose label is not among the classes."""
        seen, _ = encode([y])
        known = seen if given is None else encode(given)[0]
        if not self.__sklearn_is_fitted__():
            classes, _, options = self._first_classes(known, may_guess=given is None)
            first = self._untrained(x, classes, options)
            first.engine.learn_one(x, classes.positions_of(seen)[0], w)
            if self._set_first_model(first):
                return
        fitted = self._fitted.corrected_by(known)
        self._fitted = fitted
        if fitted.is_numbered:
            x = fitted.renumbered(x)
        fitted.engine.learn_one(x, fitted.classes.positions_of(seen)[0], w)

    def predict_proba_one(self, x: dict[Any, Any]) -> dict[Any, float]:
        """The probability of each class, for one row. Before any learning, the odds are even."""
        try:
            fitted = self._fitted
        except AttributeError:
            return {False: 0.5, True: 0.5}
        if fitted.is_numbered:
            x = fitted.renumbered(x)
        return fitted.engine.predict_proba_one(x, fitted.labels)


class PairNetClassifier(SparseClassifier):
    """The pair network: hidden units for every pair of fields, learned in one pass.

    `docs/python.md` lists the parameters.
    """

    _kind = "pairs"

    def __init__(
        self,
        *,
        unit: str | None = None,
        width: int | None = None,
        order: int | None = None,
        interactions: Groups = None,
        pairs: Groups = None,
        objective: str | None = None,
        positive: object = None,
        only: Columns = None,
        ignore: Columns = None,
        numeric: Columns = None,
        categorical: Columns = None,
        multi: Separators = None,
        value_weights: Separators = None,
        time: Times = None,
        crosses: Groups = None,
        missing: Sequence[str] | None = None,
        bins: int | None = None,
        sample_rows: int | None = None,
        max_values: int | None = None,
        auto_crosses: int | None = None,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        forget: float | None = None,
        negative_rate: float | None = None,
        epochs: int | None = None,
        holdout: float | None = None,
        holdout_last: float | None = None,
        shuffle: bool = True,
        window: int | None = None,
        allow_sorted: bool = False,
        force: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())


class LogisticClassifier(SparseClassifier):
    """Logistic regression with a weight for every value of every field, learned in one pass.

    `docs/python.md` lists the parameters.
    """

    _kind = "logistic"

    def __init__(
        self,
        *,
        l1: float | None = None,
        l2: float | None = None,
        objective: str | None = None,
        positive: object = None,
        only: Columns = None,
        ignore: Columns = None,
        numeric: Columns = None,
        categorical: Columns = None,
        multi: Separators = None,
        value_weights: Separators = None,
        time: Times = None,
        crosses: Groups = None,
        missing: Sequence[str] | None = None,
        bins: int | None = None,
        sample_rows: int | None = None,
        max_values: int | None = None,
        auto_crosses: int | None = None,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        forget: float | None = None,
        negative_rate: float | None = None,
        epochs: int | None = None,
        holdout: float | None = None,
        holdout_last: float | None = None,
        shuffle: bool = True,
        window: int | None = None,
        allow_sorted: bool = False,
        force: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())


class PairNetRegressor(RegressorMixin, SparseEstimator):
    """The pair network for amounts, or with `objective="poisson"` for counts, in any unit.

    `exposure` is the column of `X` that counts are in proportion to. `docs/python.md` has the rest.
    """

    _kind = "pairs"
    _has_amounts = True

    def __init__(
        self,
        *,
        objective: str = "regression",
        exposure: Column | None = None,
        unit: str | None = None,
        width: int | None = None,
        order: int | None = None,
        interactions: Groups = None,
        pairs: Groups = None,
        only: Columns = None,
        ignore: Columns = None,
        numeric: Columns = None,
        categorical: Columns = None,
        multi: Separators = None,
        value_weights: Separators = None,
        time: Times = None,
        crosses: Groups = None,
        missing: Sequence[str] | None = None,
        bins: int | None = None,
        sample_rows: int | None = None,
        max_values: int | None = None,
        auto_crosses: int | None = None,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        forget: float | None = None,
        epochs: int | None = None,
        holdout: float | None = None,
        holdout_last: float | None = None,
        shuffle: bool = True,
        window: int | None = None,
        allow_sorted: bool = False,
        force: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The amount or the expected count of each row; NaN for a skipped bad row."""
        return self._outputs(self._model(), X)

    def predict_one(self, x: dict[Any, Any]) -> float:
        """The same for one row. Before any learning, it is 0."""
        try:
            fitted = self._fitted
        except AttributeError:
            return 0.0
        return fitted.engine.predict_one(fitted.renumbered(x) if fitted.is_numbered else x)

    def learn_one(self, x: dict[Any, Any], y: float, w: float = 1.0) -> None:
        """Learns from one row of weight `w`. A row that fails leaves the model as it was.

        If this is the first row, its keys become the columns: categories, unless named `numeric`.
        """
        if not self.__sklearn_is_fitted__():
            classes, _, options = self._first_classes(np.array([y]), may_guess=False)
            first = self._untrained(x, classes, options)
            first.engine.learn_one(x, y, w)
            if self._set_first_model(first):
                return
        fitted = self._fitted
        fitted.engine.learn_one(fitted.renumbered(x) if fitted.is_numbered else x, y, w)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.objective == "poisson"
        return tags

    def _host_options(self, features: Features, overrides: dict[str, Any]) -> dict[str, Any]:
        if self.objective not in ("regression", "poisson"):
            raise ValueError(f"objective is 'regression' or 'poisson', not {self.objective!r}")
        return super()._host_options(features, overrides)


_river.register(PairNetRegressor, "Regressor")


class MLPClassifier(Classifier):
    """A multilayer perceptron on numbers, which it scales itself, for any number of classes.

    `hidden=()` is softmax regression. `docs/python.md` lists the parameters.
    """

    _kind = "mlp"
    _takes_numbers = True
    _is_always_multiclass = True

    def __init__(
        self,
        *,
        hidden: Sequence[int] | None = None,
        activation: str | None = None,
        only: Columns = None,
        ignore: Columns = None,
        missing: Sequence[str] | None = None,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        holdout: float | None = None,
        holdout_last: float | None = None,
        shuffle: bool = True,
        force: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        """Takes one step on one row. An earlier fit must have set the columns' scales."""
        self._model()
        self.partial_fit({key: [cell] for key, cell in x.items()}, [y], sample_weight=[w])

    def _host_options(self, features: Features, overrides: dict[str, Any]) -> dict[str, Any]:
        options = super()._host_options(features, overrides)
        # The host shuffles for this kind of model unless it is told not to.
        options["no_shuffle"] = not options.get("shuffle")
        return options


AnyEstimator: TypeAlias = PairNetClassifier | LogisticClassifier | PairNetRegressor | MLPClassifier


def load(source: FilePath | bytes) -> AnyEstimator:
    """Opens a model file, whether the command or `save` wrote it; or copies a file's bytes."""
    engine = Engine(source) if isinstance(source, bytes) else Engine.open(source)
    info = json.loads(engine.info())
    estimator: AnyEstimator
    if info["objective"] in ("regression", "poisson"):
        estimator = PairNetRegressor(
            objective=info["objective"], unit=info.get("unit"), width=info.get("width")
        )
    elif info["kind"] == "pairs":
        estimator = PairNetClassifier(unit=info["unit"], width=info["width"])
    elif info["kind"] == "logistic":
        estimator = LogisticClassifier()
    else:
        estimator = MLPClassifier(hidden=tuple(info["sizes"][1:-1]), activation=info["activation"])
    estimator._fitted = Fitted(engine)
    return estimator


Sparse = TypeVar("Sparse", bound=SparseEstimator)


def merge(models: Iterable[Sparse], *, base: Sparse | None = None) -> Sparse:
    """A new estimator that knows what all of `models` have learned, with the first's parameters.

    `base` is the one that each was copied from before it went on learning. Without it, they must
    have begun alike: with the same fields, bins and `random_state`.
    """
    models = list(models)
    if not all(isinstance(model, SparseEstimator) for model in models):
        raise TypeError("merge takes fitted sparse estimators; for a file, see pairnet.load")
    fitted = [model._model() for model in models]
    if len({tuple(one.labels) for one in fitted if not one.classes.guessed}) > 1:
        raise ValueError("the models cannot be merged, since they differ in their classes")
    engine = Engine.merge(
        [one.engine.to_bytes() for one in fitted], None if base is None else base.to_bytes()
    )
    merged: Sparse = clone(models[0])
    merged._fitted = Fitted(engine, min(fitted, key=lambda one: one.classes.guessed).classes)
    return merged
