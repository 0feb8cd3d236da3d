"""Labels as Python objects. A model knows only their spellings, and this keeps their types."""

import contextlib
import json
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from . import _native


def encode(y: Any) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The distinct labels in order of first sight, and each row's position among them."""
    labels = column_or_1d(np.asarray(sorted(y) if isinstance(y, set) else y), warn=True)
    try:
        encoded = pa.array(labels, from_pandas=True).dictionary_encode()
    except pa.ArrowException as error:
        raise ValueError(f"Unknown label type: the labels must be of one type; {error}") from None
    if encoded.null_count:
        row = np.argmax(np.asarray(encoded.is_null())) + 1
        raise ValueError(f"the data, row {row}: the label is missing")
    distinct = np.array(encoded.dictionary.to_pylist(), dtype=labels.dtype)
    if (
        distinct.dtype.kind == "f"
        and not (np.isfinite(distinct) & (distinct == distinct.round())).all()
    ):
        raise ValueError("Unknown label type: continuous; for amounts, use PairNetRegressor")
    return distinct, np.asarray(encoded.indices)


def encode_for(y: Any, rows: int, *, amounts: bool) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The same, for labels that go with so many rows. Each of some `amounts` stands for itself."""
    if amounts:
        seen = column_or_1d(np.asarray(y), dtype=np.float64, warn=True)
        codes = np.arange(len(seen), dtype=np.int32)
    else:
        seen, codes = encode(y)
    if len(codes) != rows:
        raise ValueError(f"there are {rows} rows, but {len(codes)} labels")
    return seen, codes


@dataclass(frozen=True)
class Classes:
    """A model's classes, as the objects that the user has for them. One of amounts has none."""

    #: In the model's order. Of two classes, the negative one comes first.
    labels: NDArray[Any]
    #: Whether one or both are a guess, for a later label to correct.
    guessed: bool = False

    @staticmethod
    def pair(seen: NDArray[Any], positive: object, *, may_guess: bool) -> "Classes":
        """Two classes. The greater is the positive, unless one is named."""
        classes = (
            Classes.usual_pair(seen) if len(seen) == 1 and may_guess else Classes(np.sort(seen))
        )
        labels = classes.labels
        if len(labels) < 2:
            advice = "name both with classes=" if may_guess else "there must be two"
            raise ValueError(f"the labels have only one class, {labels.tolist()}; {advice}")
        names = _native.spellings(labels)
        if positive is None or _spelling(positive) == names[1]:
            return classes
        if _spelling(positive) != names[0]:
            raise ValueError(f"positive is {positive!r}, but the labels are {labels.tolist()}")
        return Classes(labels[::-1])

    @staticmethod
    def usual_pair(one: NDArray[Any]) -> "Classes":
        """The usual pair that has this one label, in the label's type; or else the label alone."""
        (label,) = one.tolist()
        if isinstance(label, str) and (found := _native.usual_pair(label)):
            # NumPy's text of fixed width may be too narrow for the other label.
            return Classes(np.array(found[0], dtype=None if one.dtype.kind == "U" else one.dtype))
        if isinstance(label, numbers.Number) and (found := _native.usual_pair(_spelling(label))):
            names, is_guess = found
            return Classes(_typed(names).astype(one.dtype), is_guess)
        return Classes(one)

    @staticmethod
    def many(seen: NDArray[Any], *, may_lack_some: bool) -> "Classes":
        """Any number of classes. A first batch `may_lack_some`, and does if it has only one."""
        if may_lack_some and len(seen) < 2:
            raise ValueError(f"the labels have one class, {seen.tolist()}; name all with classes=")
        return Classes(np.sort(seen))

    @staticmethod
    def of_model(schema: dict[str, Any]) -> "Classes":
        """The classes in a model's note. One trained on a file has only their spellings."""
        if note := schema["notes"].get("classes"):
            return Classes(np.array(note["labels"], dtype=note["dtype"]), note["guessed"])
        spelled = schema["spelled_classes"]
        return Classes(_typed(spelled["labels"]), spelled["is_guess"])

    def positions_of(self, seen: NDArray[Any]) -> list[int]:
        """The position of each label's class: the one that it equals, or else is spelled like."""
        known = self.labels.tolist()
        places = dict(zip(_native.spellings(known), range(len(known)), strict=True))
        places |= {label: at for at, label in enumerate(known)}
        positions = []
        for label, spelling in zip(seen.tolist(), _native.spellings(seen), strict=True):
            if (position := places.get(label, places.get(spelling))) is None:
                raise ValueError(f"the label {label!r} is none of the model's classes, {known}")
            positions.append(position)
        return positions

    def spell(self, seen: NDArray[Any], names: Sequence[str]) -> list[str] | NDArray[Any]:
        """The labels as a label column has them, given the classes' `names`, or as amounts."""
        return [names[at] for at in self.positions_of(seen)] if len(self.labels) else seen

    def note(self) -> str:
        """JSON to save with the model, from which `of_model` restores the labels' types."""
        kind = self.labels.dtype.kind
        dtype = kind if kind == "T" else self.labels.dtype.str
        note = {"labels": self.labels.tolist(), "dtype": dtype, "guessed": self.guessed}
        return json.dumps(note, default=_spelling)

    def names(self) -> list[str]:
        """Their spellings, or their positions if those would not tell them apart."""
        names = _native.spellings(self.labels)
        if "" in names or len(set(names)) < len(names):
            return [str(at) for at in range(len(names))]
        return names


def _spelling(label: object) -> str:
    return _native.spellings([label])[0]


def _typed(names: list[str]) -> NDArray[Any]:
    """A file's labels as pandas reads them: as booleans or integers, if they all are."""
    if set(names) <= {"false", "true"}:
        return np.array([name == "true" for name in names])
    with contextlib.suppress(ValueError):
        if [str(int(name)) for name in names] == names:
            return np.array([int(name) for name in names])
    return np.array(names)
