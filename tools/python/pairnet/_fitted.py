"""A model together with its classes: binding rows in memory to its columns, and labels to it."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ._inputs import Files, Frame, is_integer, numbered
from ._labels import Classes, encode_for
from ._native import Engine, Source, name_key, spellings

#: The note that says whether the training data's columns had positions, or integers for names.
INTEGER_LABELS = "integer_labels"


class Fitted:
    """Threads can share one: only its engine ever changes, and that has a lock of its own."""

    def __init__(self, engine: Engine, classes: Classes | None = None) -> None:
        if classes is not None:
            engine.set_note("classes", classes.note())
        self._describe(engine, classes)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds only what cannot be worked out again."""
        return {"engine": self.engine, "classes": self.classes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._describe(state["engine"], state["classes"])

    def _describe(self, engine: Engine, classes: Classes | None) -> None:
        schema = json.loads(engine.schema())
        self.engine = engine
        self.classes = classes or Classes.of_model(schema)
        self.labels: list[Any] = self.classes.labels.tolist()
        #: Each label's position in the model.
        self.positions = {label: at for at, label in enumerate(self.labels)}
        #: The model's position of each class, in the sorted order that scikit-learn expects.
        self.order = np.argsort(self.classes.labels)
        #: The numbers that the model gives for a row.
        self.outputs: int = schema["outputs"]
        self.takes_numbers: bool = schema["takes_numbers"]
        self.columns: list[str] = schema["columns"]
        self.weight: str | None = schema["weight"]
        self.label: str = schema["label"] or unused("label", self.columns)
        #: The training data's columns, less its label and weight.
        self.features: list[str] = [
            name for name in schema["trained_columns"] if name not in (self.label, self.weight)
        ]
        #: How a label column must spell the classes. One that has no name yet keeps its own.
        self.class_names: list[str] = [
            name or spellings([label])[0]
            for name, label in zip(schema["class_names"], self.labels, strict=True)
        ]
        self.has_named_positive = schema["positive"] is not None
        #: What a column's label means if it is an integer: "position" or "name", where it is known.
        self._integers: str | None = schema["notes"].get(INTEGER_LABELS)
        #: Whether its columns were named by counting from 1, where Python counts from 0.
        self.is_numbered: bool = self._integers == "position" or (
            schema["headerless"] and not self.has_named_features()
        )

    def corrected_by(self, labels: NDArray[Any]) -> "Fitted":
        """Itself, or if these labels show its guess at the classes to be wrong, a corrected one."""
        if not self.classes.guessed or self.positions.keys() >= set(labels.tolist()):
            return self
        is_lone = len(labels) == 1
        if is_lone:
            labels = Classes.usual_pair(labels).labels
        corrected = list(self.labels)
        for label in labels.tolist():
            corrected[self.engine.read_label(label)] = label
        is_still_a_guess = is_lone and not self.has_named_positive
        return Fitted(self.engine, Classes(np.array(corrected), is_still_a_guess))

    def names_of(self, frame: Frame, estimator: str) -> list[str]:
        """The names of a frame's columns. If it has none, they are the training data's."""
        if self._is_by_position(frame):
            for names in (self.features, self.columns):
                if len(names) == len(frame.columns):
                    return names
        if frame.names is not None and frame.has_integer_names and self.is_numbered:
            return [str(int(name) + 1) for name in frame.names]
        if frame.names is not None and not self._is_by_position(frame):
            return frame.names
        raise ValueError(
            f"X has {len(frame.columns)} features, but {estimator} is expecting "
            f"{len(self.features)} features as input"
        )

    def _is_by_position(self, frame: Frame) -> bool:
        """Whether a frame has no names, or only 0, 1, … that are not the model's own."""
        if frame.names is None:
            return True
        if not frame.has_integer_names or frame.names != list(map(str, range(len(frame.names)))):
            return False
        has_names = self._integers == "name" or self.has_named_features()
        return not (has_names and set(self.columns) <= set(frame.names))

    def renumbered(self, row: dict[Any, Any]) -> dict[Any, Any]:
        """A row for a model that `is_numbered`, with its positions as the columns' names."""
        return {str(key + 1) if is_integer(key) else key: cell for key, cell in row.items()}

    def takes_matrix(self, frame: Frame) -> bool:
        """Whether the frame can cross as one block of numbers, rather than column by column."""
        is_whole = frame.matrix is not None and len(frame.columns) == len(self.columns)
        return self.takes_numbers and is_whole

    def unlabelled(self, data: Files | Frame, estimator: str, by: str | None = None) -> Source:
        """The model's columns of the data, and the column `by`."""
        if isinstance(data, Files):
            return Source.files(data)
        names = self.names_of(data, estimator)
        if self.takes_matrix(data):
            return Source.matrix(_numbers(data), None, None)
        return Source.table(data.table(names, [*self.columns, by or ""]))

    def labelled(self, data: Files | Frame, y: Any, estimator: str, by: str | None) -> Source:
        """The same with labels, which are in the model's label column unless `y` says otherwise."""
        if isinstance(data, Files):
            if y is not None and (not isinstance(y, str) or name_key(y) != name_key(self.label)):
                raise ValueError(f"files must have their labels in the column {self.label!r}")
            return Source.files(data)
        frame, y = data.take(self.label if y is None else y)
        seen, codes = encode_for(y, frame.rows, amounts=not self.labels)
        spelled = self.corrected_by(seen).classes.spell(seen, self.class_names)
        targets = Targets(self.label, spelled, codes.view(np.uint32), None, None)
        names = self.names_of(frame, estimator)
        if self.takes_matrix(frame):
            return targets.beside_matrix(frame)
        return targets.beside(frame.table(names, [*self.columns, self.weight or "", by or ""]))

    def has_named_features(self) -> bool:
        """Whether the training data's columns had names other than numbers."""
        if self._integers is not None:
            return False
        return not set(self.features) <= set(numbered(len(self.features) + 2))


@dataclass(frozen=True)
class Targets:
    """What is learned about each row of a frame."""

    #: The label column, the spellings of its labels, and each row's position among those.
    #: Amounts are not spelled: `names` is then each row's own.
    label: str
    names: list[str] | NDArray[Any]
    codes: NDArray[np.uint32]
    weight: str | None
    weights: NDArray[np.float32] | None

    def beside(self, table: pa.Table) -> Source:
        if isinstance(self.names, list):
            added = {self.label: pa.DictionaryArray.from_arrays(self.codes, self.names)}
        else:
            added = {self.label: pa.array(self.names)}
        if self.weight is not None and self.weights is not None:
            added[self.weight] = pa.array(self.weights)
        taken = set(map(name_key, added))
        table = table.select(
            [at for at, name in enumerate(table.column_names) if name_key(name) not in taken]
        )
        for name, column in added.items():
            table = table.append_column(name, column)
        return Source.table(table)

    def beside_matrix(self, frame: Frame) -> Source:
        return Source.matrix(_numbers(frame), (list(self.names), self.codes), self.weights)


def _numbers(frame: Frame) -> NDArray[Any]:
    matrix = np.asarray(frame.matrix)
    return np.ascontiguousarray(matrix, np.uint8 if matrix.dtype == np.uint8 else np.float32)


def unused(name: str, taken: list[str]) -> str:
    """`name`, with underscores added until it is none of the `taken` ones."""
    keys = set(map(name_key, taken))
    while name_key(name) in keys:
        name += "_"
    return name
