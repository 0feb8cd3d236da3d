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

#: The pairs that one label is enough to guess the other of, the likeliest first.
_USUAL: list[list[Any]] = [[0, 1], [-1, 1], ["0", "1"], ["no", "yes"], ["false", "true"]]


def encode(y: Any) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The distinct labels in order of first sight, and each row's position among them."""
    labels = column_or_1d(np.asarray(y), warn=True)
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
        label = info["label"]
        if "classes" in info:
            names = info["classes"]
        elif label and label["positive"]:
            names = [label["negative"] or f"not {label['positive']}", label["positive"]]
        else:
            return Classes(np.array([0, 1]), guessed=True)
        with contextlib.suppress(ValueError):
            if [str(int(name)) for name in names] == names:
                names = [int(name) for name in names]
        return Classes(np.array(names), "classes" not in info and not label["negative"])

    def positions_of(self, seen: NDArray[Any]) -> list[int]:
        positions = {label: at for at, label in enumerate(self.labels.tolist())}
        if strangers := [label for label in seen.tolist() if label not in positions]:
            raise ValueError(
                f"the label {strangers[0]!r} is none of the model's classes, {list(positions)}"
            )
        return [positions[label] for label in seen.tolist()]

    def note(self) -> str:
        labels, dtype = self.labels.tolist(), self.labels.dtype.str
        note = {"labels": labels, "dtype": dtype, "guessed": self.guessed}
        return json.dumps(note, default=lambda label: _native.spellings([label])[0])

    def names(self) -> list[str]:
        """Their spellings, or their positions if those would not tell them apart."""
        names = _native.spellings(self.labels)
        return names if len({*names, ""}) > len(names) else [str(at) for at in range(len(names))]


def usual_pair(one: NDArray[Any]) -> NDArray[Any]:
    """The usual pair that has this one label, in its type; or else the label alone."""
    (label,) = one.tolist()
    for pair in _USUAL:
        if label in pair:
            return np.array(pair, dtype=None if one.dtype.kind == "U" else one.dtype)
    return one
