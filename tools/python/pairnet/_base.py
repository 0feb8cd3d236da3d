"""What all estimators share: scikit-learn's methods, on top of the host's training."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError

from . import _inputs, _options, _river
from ._fitted import INTEGER_LABELS, Fitted, Targets, unused
from ._inputs import FilePath, Files, Frame
from ._labels import Classes, encode, encode_for
from ._native import Engine, Source, spellings
from ._options import Features
from ._report import Report

#: What `partial_fit` overrides. One batch says nothing about the order of the whole.
_PARTIAL = {
    "shuffle": False,
    "epochs": 1,
    "holdout": None,
    "holdout_last": None,
    "allow_sorted": True,
    "live": True,
}


class _NoRowsError(ValueError):
    """An error for a new model, and nothing to do for one that has learned before."""


@dataclass(frozen=True)
class _TrainingData:
    """Labelled rows, ready for the host."""

    source: Source
    #: The options that go with them: which column is the label, and how it spells the classes.
    options: dict[str, Any]
    #: The classes of a new model, unless the host is to find them in a file.
    classes: Classes | None
    features: Features
    #: Whether the column of weights is for this run alone.
    temporary_weight: bool = False
    #: For a new model's note: what its columns' labels were, if not text.
    integer_labels: str | None = None
    #: The label column of a frame, and how it spells each of the classes.
    label: str | None = None
    class_names: Sequence[str] = ()


class Estimator(_river.RiverEstimator):
    """Any number of threads may predict with an estimator while others teach it."""

    #: The host's name for the kind of model that it trains.
    _kind: ClassVar[str]
    #: Whether that learns from numbers, rather than from categories.
    _takes_numbers: ClassVar[bool] = False
    #: Whether its labels are amounts or counts, rather than classes.
    _has_amounts: ClassVar[bool] = False
    _fitted: Fitted
    #: What the last `fit` or `partial_fit` did, as `pairnet train --json` has it.
    report_: dict[str, Any]
    n_jobs: int | None

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | str | None = None,
        *,
        eval_set: Any = None,
    ) -> Self:
        """Trains a new model. If that fails or is interrupted, any earlier one stays.

        `X` is a pandas, Polars or Arrow table, an array, a path or `Files`. `y` and `sample_weight`
        are arrays, or the names of columns of `X`. A file's label may have one of the usual names.

        `eval_set` is other data to measure on after each pass: `(X, y)`, a list of one such pair,
        or files or a table with the same label column.
        """
        data = self._read(X)
        self._fitted, self.report_ = self._learn(None, data, y, sample_weight, eval_set=eval_set)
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
        data = self._read(X)
        old = getattr(self, "_fitted", None)
        try:
            fitted, self.report_ = self._learn(
                old, data, y, sample_weight, classes, is_partial=True
            )
        except _NoRowsError:
            if old is None:
                raise
            return self
        if old is not None:
            self._fitted = fitted
        elif not self._set_first_model(fitted):
            # Another thread's first batch was quicker, so its model learns these rows too.
            return self.partial_fit(data, y, classes, sample_weight)
        _inputs.warn(self.report_["notices"])
        return self

    def predict_top(self, X: Any, top: int, *, by: str | None = None) -> pa.Table:
        """The `top` rows with the highest predictions, of all or for each value of the column `by`.

        The table has each one's `row`, counted from 0, and `prediction`, with the best first.
        """
        fitted = self._model()
        source = fitted.unlabelled(self._read(X), type(self).__name__, by)
        columns, warnings = fitted.engine.top(source, max(top, 0), by, self._threads())
        _inputs.warn(warnings)
        types = {"row": pa.int64(), "prediction": pa.float32()}
        return pa.table(list(columns), schema=pa.schema(types))

    def evaluate(self, X: Any, y: Any = None, *, by: str | None = None) -> dict[str, Any]:
        """Measures the model as `pairnet eval --json` does, also within each value of `by`."""
        fitted = self._model()
        source = fitted.labelled(self._read(X), y, type(self).__name__, by)
        text, warnings = fitted.engine.evaluate(source, by, self._threads())
        _inputs.warn(warnings)
        evaluation: dict[str, Any] = json.loads(text)
        return evaluation

    def report(self, X: Any, y: Any = None, *, title: str | None = None) -> Report:
        """The page that `pairnet report` writes for labelled data, which a notebook shows."""
        fitted = self._model()
        name = type(self).__name__
        source = fitted.labelled(self._read(X), y, name, None)
        page, warnings = fitted.engine.report(source, title or name, self._threads())
        _inputs.warn(warnings)
        return Report(page)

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
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = self._takes_numbers
        tags.input_tags.string = not self._takes_numbers
        tags.input_tags.categorical = not self._takes_numbers
        return tags

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Stores a constructor's arguments as they are, as scikit-learn demands."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _model(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} has learned nothing yet; call fit")
        return self._fitted

    def _set_first_model(self, fitted: Fitted) -> bool:
        """Makes this the estimator's model, unless another thread has just given it one."""
        return self.__dict__.setdefault("_fitted", fitted) is fitted

    def _missing(self) -> list[str] | None:
        """The spellings of a missing cell, unless they are the usual ones."""
        return _options.missing_spellings(getattr(self, "missing", None))

    def _read(self, X: Any) -> Files | Frame:
        data = X if isinstance(X, Frame) else _inputs.read(X, densify=self._takes_numbers)
        if isinstance(data, Frame) and self._missing():
            # In a matrix only NaN is missing, so other markers need the cells read one by one.
            return replace(data, matrix=None)
        return data

    def _unlabelled(self, fitted: Fitted, X: Any) -> Source:
        return fitted.unlabelled(self._read(X), type(self).__name__)

    def _outputs(self, fitted: Fitted, X: Any) -> NDArray[np.float64]:
        """The model's outputs, row after row."""
        buffer, warnings = fitted.engine.predict(self._unlabelled(fitted, X), self._threads())
        _inputs.warn(warnings)
        return np.frombuffer(buffer, np.float32).astype(np.float64)

    def _untrained(self, x: dict[Any, Any], classes: Classes, options: dict[str, Any]) -> Fitted:
        """A model that has seen nothing, for rows with the keys of `x`."""
        columns = list(map(str, x))
        label = unused("label", columns)
        overrides = options | {"label": label, "kind": self._kind}
        text = _options.to_json(self._host_options(Features(columns), overrides))
        return Fitted(Engine.untrained(text, [*columns, label]), classes)

    def _threads(self) -> int:
        """`n_jobs` as joblib counts, except that `None` is every core, for which the host has 0."""
        if self.n_jobs is None or self.n_jobs == -1:
            return 0
        return max(1, self.n_jobs if self.n_jobs >= 0 else (os.cpu_count() or 1) + 1 + self.n_jobs)

    def _host_options(self, features: Features, overrides: dict[str, Any]) -> dict[str, Any]:
        """The parameters for the host."""
        return _options.from_parameters(self.get_params(), features) | overrides

    def _first_classes(
        self, seen: NDArray[Any], *, may_guess: bool
    ) -> tuple[Classes, list[str], dict[str, Any]]:
        """A new model's classes, how its label column spells them, and the options to say so.

        A model of amounts has none.
        """
        return Classes(np.array([])), [], {}

    def _learn(
        self,
        old: Fitted | None,
        data: Files | Frame,
        y: Any,
        sample_weight: Any,
        classes: ArrayLike | None = None,
        *,
        is_partial: bool = False,
        eval_set: Any = None,
    ) -> tuple[Fitted, dict[str, Any]]:
        """Trains a new model or goes on with the `old` one, and gives it with the report."""
        if isinstance(data, Files):
            rows = self._label_files(old, data, y, sample_weight, classes)
        else:
            old, rows = self._label_frame(old, data, y, sample_weight, classes, is_partial)
        overrides = dict(rows.options)
        if is_partial:
            overrides |= _PARTIAL
        if old is None:
            overrides["kind"] = self._kind
        options = _options.to_json(self._host_options(rows.features, overrides))
        if old is not None:
            report = old.engine.resume(options, rows.source, rows.temporary_weight, self._threads())
            return old, json.loads(report)
        valid = None if eval_set is None else self._validation(eval_set, data, rows)
        engine, report = Engine.train(
            options, rows.source, valid, rows.temporary_weight, self._threads()
        )
        if rows.integer_labels is not None:
            engine.set_note(INTEGER_LABELS, json.dumps(rows.integer_labels))
        return Fitted(engine, rows.classes), json.loads(report)

    def _validation(self, eval_set: Any, data: Files | Frame, rows: _TrainingData) -> Source:
        """`eval_set`, with its columns and labels as the training `rows` have them."""
        X, y = _inputs.split_eval_set(eval_set)
        valid = self._read(X)
        label = rows.label or rows.options["label"]
        if isinstance(valid, Files):
            if y is not None and (not isinstance(y, str) or label not in (None, y)):
                raise ValueError(f"eval_set's files must have their labels in the column {label!r}")
            return Source.files(valid)
        if y is None and isinstance(data, Files):
            return Source.table(valid.table(valid.names or _inputs.numbered(len(valid.columns))))
        label = label or (y if isinstance(y, str) else getattr(y, "name", None)) or "label"
        valid, y = valid.take(label if y is None else y)
        seen, codes = encode_for(y, valid.rows, amounts=self._has_amounts)
        if rows.classes is None:
            spelled = seen if self._has_amounts else spellings(seen)
        else:
            spelled = rows.classes.spell(seen, rows.class_names)
        targets = Targets(str(label), spelled, codes.view(np.uint32), None, None)

        names = rows.features.names or _inputs.numbered(len(valid.columns))
        if valid.names is not None and not (valid.has_integer_names and rows.features.by_position):
            return targets.beside(valid.table(valid.names, rows.features.names or None))
        if len(valid.columns) != len(names):
            raise ValueError(f"X has {len(names)} features, but eval_set has {len(valid.columns)}")
        if self._takes_numbers and valid.matrix is not None:
            return targets.beside_matrix(valid)
        if valid.names is not None:
            names = [str(int(name) + 1) for name in valid.names]
        return targets.beside(valid.table(names))

    def _label_files(
        self, old: Fitted | None, files: Files, y: Any, sample_weight: Any, given: ArrayLike | None
    ) -> _TrainingData:
        """Names the columns that have the labels and weights. `given` is the user's `classes=`."""
        if not all(name is None or isinstance(name, str) for name in (y, sample_weight)):
            raise TypeError("with files, y and sample_weight are the names of columns")
        options = {"label": y, "weight": sample_weight}
        classes = None
        # A model that has a list of classes checks the given ones against it.
        if given is not None and (old is None or old.outputs > 1):
            classes, _, class_options = self._first_classes(encode(given)[0], may_guess=False)
            options |= class_options
        return _TrainingData(
            Source.files(files), options, classes, Features(old.features if old else [])
        )

    def _label_frame(
        self,
        old: Fitted | None,
        frame: Frame,
        y: Any,
        sample_weight: Any,
        given: ArrayLike | None,
        is_partial: bool,
    ) -> tuple[Fitted | None, _TrainingData]:
        """Puts the labels and weights beside a frame. They may correct `old`'s classes."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        label = y if isinstance(y, str) else getattr(y, "name", None)
        weight_name = sample_weight if isinstance(sample_weight, str) else "weight"
        frame, y = frame.take(y)
        frame, sample_weight = frame.take(sample_weight)
        seen, codes = encode_for(y, frame.rows, amounts=self._has_amounts)
        weights = None if sample_weight is None else _inputs.to_weights(sample_weight, frame.rows)
        if frame.rows == 0 or (weights is not None and not weights.any()):
            raise _NoRowsError(
                "the data: there are no rows to use, or none whose weight is not zero"
            )

        known = seen if given is None else encode(given)[0]
        if old is None:
            columns = frame.names or _inputs.numbered(len(frame.columns))
            may_guess = is_partial and given is None
            classes, class_names, options = self._first_classes(known, may_guess=may_guess)
            label = unused(label if isinstance(label, str) and label.strip() else "label", columns)
            weight = None
            needed = None
            as_matrix = self._takes_numbers and frame.matrix is not None
        else:
            old = old.corrected_by(known)
            columns = old.names_of(frame, type(self).__name__)
            classes = old.classes
            class_names = old.class_names
            options = {"positive": None}
            label = old.label
            weight = old.weight
            needed = [*old.columns, old.weight or ""]
            as_matrix = old.takes_matrix(frame)

        if weights is None and weight is not None and weight not in columns:
            weights = np.ones(frame.rows, np.float32)
        temporary_weight = weights is not None and weight is None
        if temporary_weight:
            weight = unused(weight_name, [*columns, label])
        spelled = classes.spell(seen, class_names)
        targets = Targets(label, spelled, codes.view(np.uint32), weight, weights)
        options["weight"] = weight
        if as_matrix:
            source = targets.beside_matrix(frame)
        else:
            source = targets.beside(frame.table(columns, needed))
            options["label"] = label
        features = Features(old.features if old else columns, by_position=columns != frame.names)
        integer_labels = "name" if frame.has_integer_names else None
        return old, _TrainingData(
            source,
            options,
            classes,
            features,
            temporary_weight,
            integer_labels="position" if frame.names is None else integer_labels,
            label=label,
            class_names=class_names,
        )
