"""Labels as Python objects. A model knows only their spellings, and this keeps their types."""

import contextlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from . import _native

_YES_NO = ["no", "yes"]

#: The pairs that one label is enough to guess the other of, the likeliest first.
_USUAL: list[list[Any]] = [[0, 1], [-1, 1], ["0", "1"], _YES_NO, ["false", "true"]]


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
        raise ValueError("Unknown label type: continuous; the labels must be classes")
    return distinct, np.asarray(encoded.indices)


@dataclass(frozen=True)
class Classes:
    #: In the model's order, which for a sparse model is the negative and then the positive.
    labels: NDArray[Any]
    #: Whether one or both are a guess, for a later label to correct.
    guessed: bool = False

    @staticmethod
    def pair(seen: NDArray[Any], positive: object, *, may_guess: bool) -> "Classes":
        """The classes of a sparse model. The greater is the positive, unless one is named."""
        labels = usual_pair(seen) if len(seen) == 1 and may_guess else np.sort(seen)
        # Only a lone 1 leaves its partner open, to be 0 or -1.
        guessed = seen.dtype != bool and seen.tolist() == [1]
        if len(labels) > 2:
            raise ValueError(
                f"Only binary classification is supported. There are {len(labels)} classes, "
                f"beginning with {labels[:3].tolist()}; MLPClassifier takes any number"
            )
        if len(labels) < 2:
            advice = "name both with classes=" if may_guess else "there must be two"
            raise ValueError(f"the labels have only one class, {labels.tolist()}; {advice}")
        names = _native.spellings(labels)
        if positive is None or _native.spellings([positive]) == names[1:]:
            return Classes(labels, guessed)
        if _native.spellings([positive]) != names[:1]:
            raise ValueError(f"positive is {positive!r}, but the labels are {labels.tolist()}")
        return Classes(labels[::-1])

    @staticmethod
    def of_model(info: dict[str, Any]) -> "Classes":
        """What a model file says, which for one of the command's is only spellings."""
        if note := info["notes"].get("classes"):
            return Classes(np.array(note["labels"], dtype=note["dtype"]), note["guessed"])
        if "classes" in info:
            names, first = info["classes"], info.get("first_label", "")
            return Classes(_typed([_cased(it, first) if it in _YES_NO else it for it in names]))
        positive, negative = ((info["label"] or {}).get(key) for key in ("positive", "negative"))
        if positive:
            return Classes(_typed([negative or f"not {positive}", positive]), not negative)
        pair = usual_pair(_typed([negative or "0"]))
        return Classes(pair if len(pair) == 2 else np.array([0, 1]), guessed=True)

    def positions_of(self, seen: NDArray[Any]) -> list[int]:
        """A label that equals none of the classes may still be spelled like one."""
        known = self.labels.tolist()
        places = dict(zip(_native.spellings(known), range(len(known)), strict=True))
        places |= {label: at for at, label in enumerate(known)}
        positions = []
        for label, spelling in zip(seen.tolist(), _native.spellings(seen), strict=True):
            if (position := places.get(label, places.get(spelling))) is None:
                raise ValueError(f"the label {label!r} is none of the model's classes, {known}")
            positions.append(position)
        return positions

    def note(self) -> str:
        kind = self.labels.dtype.kind
        dtype = kind if kind == "T" else self.labels.dtype.str
        note = {"labels": self.labels.tolist(), "dtype": dtype, "guessed": self.guessed}
        return json.dumps(note, default=lambda label: _native.spellings([label])[0])

    def names(self) -> list[str]:
        """Their spellings, or their positions if those would not tell them apart."""
        names = _native.spellings(self.labels)
        return names if len({*names, ""}) > len(names) else [str(at) for at in range(len(names))]


def usual_pair(one: NDArray[Any]) -> NDArray[Any]:
    """The usual pair that has this one label, in its type and letter case; or else the label."""
    (label,) = one.tolist()
    for pair in _USUAL:
        if isinstance(label, str):
            pair = [_cased(word, label) if isinstance(word, str) else word for word in pair]
        if label in pair:
            return np.array(pair, dtype=None if one.dtype.kind == "U" else one.dtype)
    return one


def _cased(word: str, like: str) -> str:
    if word == like.lower():
        return like
    return word.upper() if like.isupper() else word.title() if like.istitle() else word


def _typed(names: list[str]) -> NDArray[Any]:
    """A file's labels as pandas reads them: as booleans or integers, if they all are."""
    if set(names) <= {"false", "true"}:
        return np.array([name == "true" for name in names])
    with contextlib.suppress(ValueError):
        if [str(int(name)) for name in names] == names:
            return np.array([int(name) for name in names])
    return np.array(names)
