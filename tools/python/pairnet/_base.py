"""What the three estimators share: scikit-learn's methods, on top of the host's training."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from . import _inputs
from ._fitted import Fitted, Targets, unused
from ._inputs import FilePath, Files, Frame
from ._labels import Classes, encode
from ._native import Engine, Source, needs_names, spellings

#: The parameters that list columns, that list groups of them, and that map them to something.
_LISTS = ("only", "ignore", "numeric", "categorical")
_GROUPS = ("crosses", "interactions", "pairs")
_MAPS = ("multi", "value_weights", "time")

#: What `partial_fit` overrides. One batch says nothing about the order of the whole.
_PARTIAL = {"shuffle": False, "epochs": 1, "holdout": None, "allow_sorted": True}


class _NoRowsError(ValueError):
    """An error for a new model, and nothing to do for one that has learned before."""


class Classifier(ClassifierMixin, BaseEstimator):
    """Any number of threads may predict with an estimator while others teach it."""

    #: The options that make the host train this kind of model.
    _kind: ClassVar[dict[str, bool]] = {}
    _fitted: Fitted
    #: What the last `fit` or `partial_fit` did, as `pairnet train --json` has it.
    report_: dict[str, Any]
    n_jobs: int | None

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | str | None = None) -> Self:
        """Trains a new model. If that fails or is interrupted, any earlier one stays.

        `X` is a pandas, Polars or Arrow table, an array, a path or `Files`. `y` and `sample_weight`
        are arrays, or the names of columns of `X`. A file's label may have one of the usual names.
        """
        self._fitted, self.report_ = self._learn(None, self._read(X), y, sample_weight, None, {})
        _inputs.warn([*self.report_["notices"], *self.report_["advice"]])
        return self

    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | str | None = None,
    ) -> Self:
        """Learns from more rows, once each and in the order given.

        The first call decides how columns are read. It needs `classes` if its rows lack one, unless
        the model is sparse and they are 0/1, -1/1, False/True or no/yes.
        """
        data, old = self._read(X), getattr(self, "_fitted", None)
        try:
            fitted, self.report_ = self._learn(old, data, y, sample_weight, classes, _PARTIAL)
        except _NoRowsError:
            if old is None:
                raise
            return self
        if old is not None:
            self._fitted = fitted
        elif self._begin_with(fitted) is not fitted:
            return self.partial_fit(data, y, classes, sample_weight)
        _inputs.warn(self.report_["notices"])
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """For each row, the probability of each of `classes_`; NaN for a skipped bad row."""
        fitted = self._model()
        buffer, warnings = fitted.engine.predict(self._unlabelled(fitted, X), self._threads())
        _inputs.warn(warnings)
        numbers = np.frombuffer(buffer, np.float32).astype(np.float64)
        if fitted.is_dense:
            numbers = numbers.reshape(-1, len(fitted.labels))
            # scikit-learn's metrics want rows that sum to 1 in double precision.
            numbers /= numbers.sum(axis=1, keepdims=True)
        else:
            numbers = np.column_stack([1 - numbers, numbers])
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
        return dict(zip(fitted.labels, fitted.engine.classify_one(x), strict=True))

    def predict_one(self, x: dict[Any, Any]) -> Any:
        """The likeliest class of one row."""
        probabilities = self.predict_proba_one(x)
        return max(probabilities, key=probabilities.__getitem__)

    def save(self, path: FilePath) -> None:
        """Writes the model file that the command and `pairnet.load` read."""
        self._model().engine.save(path)

    def to_bytes(self) -> bytes:
        """What `save` would write."""
        return self._model().engine.to_bytes()

    def info(self) -> dict[str, Any]:
        """Describes the model, as `pairnet info --json` does."""
        info: dict[str, Any] = json.loads(self._model().engine.info())
        return info

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, sorted."""
        fitted = self._model()
        return fitted.classes.labels[fitted.order]

    @property
    def n_features_in_(self) -> int:
        return len(self._model().features)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not self._model().has_named_features():
            raise AttributeError("the training data's columns had no names")
        return np.array(self._model().features, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags, is_dense = super().__sklearn_tags__(), "dense" in self._kind
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = tags.classifier_tags.multi_class = is_dense
        tags.input_tags.string = tags.input_tags.categorical = not is_dense
        return tags

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Stores a constructor's arguments as they are, as scikit-learn demands."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _model(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} has learned nothing yet; call fit")
        return self._fitted

    def _begin_with(self, fitted: Fitted) -> Fitted:
        """The estimator's first model, which is this one unless another thread was quicker."""
        first: Fitted = self.__dict__.setdefault("_fitted", fitted)
        return first

    def _missing(self) -> list[str] | None:
        """The spellings of a missing cell, unless they are the usual ones."""
        given = getattr(self, "missing", None)
        return None if given is None else spellings([given] if np.isscalar(given) else given)

    def _read(self, X: Any) -> Files | Frame:
        data = X if isinstance(X, Frame) else _inputs.read(X, densify="dense" in self._kind)
        # A matrix is taken as plain numbers, of which only NaN is missing.
        return replace(data, matrix=None) if isinstance(data, Frame) and self._missing() else data

    def _unlabelled(self, fitted: Fitted, X: Any) -> Source:
        return fitted.unlabelled(self._read(X), type(self).__name__)

    def _threads(self) -> int:
        """`n_jobs` as joblib counts, except that `None` is every core, for which the host has 0."""
        if self.n_jobs is None or self.n_jobs == -1:
            return 0
        return max(1, self.n_jobs if self.n_jobs >= 0 else (os.cpu_count() or 1) + 1 + self.n_jobs)

    def _options(self, positions: list[str] | None, **overrides: Any) -> str:
        """The parameters for the host. `positions` names the columns of data that has no names."""

        by_position: dict[object, str] = dict(enumerate(positions or []))

        def name(column: object) -> str:
            return by_position.get(column, str(column))

        def names(columns: Any) -> list[str]:
            return [name(one) for one in ([columns] if np.isscalar(columns) else columns)]

        options = {key: value for key, value in self.get_params().items() if value is not None}
        for key in options.keys() & _LISTS:
            options[key] = names(options[key])
        for key in options.keys() & _GROUPS:
            options[key] = [names(group) for group in options[key]]
        for key in options.keys() & _MAPS:
            given = options[key]
            if not isinstance(given, Mapping):
                if key != "time":
                    raise ValueError(f"{key} maps each column to its separator: {{'tags': '+'}}")
                given = dict.fromkeys(names(given))
            options[key] = {name(column): text for column, text in given.items()}
        if "missing" in options:
            options["missing"] = self._missing()
        for key, value in options.items():
            if isinstance(value, float) and not np.isfinite(value):
                raise ValueError(f"{key} must be a finite number, not {value}")
        if "positive" in options:
            options["positive"] = spellings([options["positive"]])[0]
        seed = options.pop("random_state", None)
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        options.pop("n_jobs", None)
        options |= {"seed": seed, **self._kind, **overrides}
        return json.dumps(options, default=_plain)

    def _first_classes(
        self, seen: NDArray[Any], *, may_guess: bool
    ) -> tuple[Classes, list[str], dict[str, Any]]:
        """A new model's classes, how its label column spells them, and the options to say so."""
        if "dense" in self._kind:
            if may_guess and len(seen) < 2:
                raise ValueError(
                    f"the labels have one class, {seen.tolist()}; name all with classes="
                )
            classes = Classes(np.sort(seen))
            return classes, classes.names(), {"classes": classes.names()}
        classes = Classes.pair(seen, self.positive, may_guess=may_guess)
        names = classes.names()
        if needs_names(names[0], names[1], self._missing()):
            return classes, names, {"positive": names[1]}
        return classes, ["0", "1"], {"positive": None}

    def _learn(
        self,
        old: Fitted | None,
        data: Files | Frame,
        y: Any,
        sample_weight: Any,
        given: ArrayLike | None,
        overrides: dict[str, Any],
    ) -> tuple[Fitted, dict[str, Any]]:
        """Trains a new model or goes on with the `old` one, and gives it with the report."""
        classes = None
        if isinstance(data, Files):
            if not all(name is None or isinstance(name, str) for name in (y, sample_weight)):
                raise TypeError("with files, y and sample_weight are the names of columns")
            source = Source.files(data)
            if given is not None and (old is None or old.is_dense):
                classes, _, naming = self._first_classes(encode(given)[0], may_guess=False)
                overrides = naming | overrides
            options = self._options(None, label=y, weight=sample_weight, **overrides)
        else:
            old, classes, source, options = self._label(
                old, data, y, sample_weight, given, overrides
            )
        if old is not None:
            return old, json.loads(old.engine.resume(options, source, self._threads()))
        engine, report = Engine.train(options, source, self._threads())
        return Fitted(engine, classes), json.loads(report)

    def _label(
        self,
        old: Fitted | None,
        frame: Frame,
        y: Any,
        sample_weight: Any,
        given: ArrayLike | None,
        overrides: dict[str, Any],
    ) -> tuple[Fitted | None, Classes, Source, str]:
        """Puts the labels and weights beside a frame."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        label = y if isinstance(y, str) else getattr(y, "name", None)
        weight_name = sample_weight if isinstance(sample_weight, str) else "weight"
        frame, y = frame.take(y)
        frame, sample_weight = frame.take(sample_weight)
        seen, codes = encode(y)
        if len(codes) != frame.rows:
            raise ValueError(f"there are {frame.rows} rows, but {len(codes)} labels")
        weights = None if sample_weight is None else _inputs.to_weights(sample_weight, frame.rows)
        if frame.rows == 0 or (weights is not None and not weights.any()):
            raise _NoRowsError(
                "the data: there are no rows to use, or none whose weight is not zero"
            )

        known = seen if given is None else encode(given)[0]
        if old is None:
            columns = frame.names or _inputs.numbered(len(frame.columns))
            may_guess = overrides is _PARTIAL and given is None
            classes, names, naming = self._first_classes(known, may_guess=may_guess)
            label = unused(label if isinstance(label, str) and label.strip() else "label", columns)
        else:
            old, columns = old.knowing(known), old.names_of(frame, type(self).__name__)
            classes, names, naming, label = old.classes, old.names, {"positive": None}, old.label

        weight = old.weight if old else None
        if weights is None and weight is not None and weight not in columns:
            weights = np.ones(frame.rows, np.float32)
        passing = weights is not None and weight is None
        if passing:
            weight = unused(weight_name, [*columns, label])
        spelled = [names[position] for position in classes.positions_of(seen)]
        targets = Targets(label, spelled, codes.view(np.uint32), weight, weights)
        if old.takes_matrix(frame) if old else "dense" in self._kind and frame.matrix is not None:
            source, naming["label"] = targets.beside_matrix(frame), None
        else:
            needed = [*old.columns, old.weight or ""] if old else None
            source, naming["label"] = targets.beside(frame.table(columns, needed)), label
        positions = columns if frame.names is None else None
        options = self._options(
            positions, weight=weight, passing_weight=passing, **naming, **overrides
        )
        return old, classes, source, options


def _plain(value: Any) -> Any:
    """A NumPy number, or any collection, as JSON can have it."""
    return value.tolist() if hasattr(value, "tolist") else list(value)
