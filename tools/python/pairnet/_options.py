"""An estimator's parameters as the host's options, which cross to it as JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from ._native import spellings

#: The parameters that list columns, that list groups of them, and that map them to something.
_LISTS = ("only", "ignore", "numeric", "categorical")
_GROUPS = ("crosses", "interactions", "pairs")
_MAPS = ("multi", "value_weights", "time")


@dataclass(frozen=True)
class Features:
    """The columns of `X`, other than its label and weight, for parameters to pick from."""

    names: list[str]
    #: Whether an integer is a position among them, rather than a name.
    by_position: bool = False

    def picked_by(self, mask: Any) -> list[str]:
        if len(mask) != len(self.names):
            raise ValueError(
                f"a mask has {len(mask)} entries, but X has {len(self.names)} columns in memory "
                "besides its label and weight; give the columns' names"
            )
        return list(compress(self.names, mask))


def from_parameters(parameters: dict[str, Any], features: Features) -> dict[str, Any]:
    """The options that are given."""
    by_position: dict[object, str] = dict(enumerate(features.names if features.by_position else []))

    def name(column: object) -> str:
        return by_position.get(column, str(column))

    def names(columns: Any) -> list[str]:
        columns = list(_as_list(columns))
        if columns and all(isinstance(column, bool | np.bool_) for column in columns):
            return features.picked_by(columns)
        return [name(column) for column in columns]

    options: dict[str, Any] = {}
    for key, value in parameters.items():
        if value is None or key == "n_jobs":
            continue
        if key in _LISTS:
            options[key] = names(value)
        elif key in _GROUPS:
            options[key] = [names(group) for group in value]
        elif key in _MAPS and isinstance(value, Mapping):
            options[key] = sorted({name(column): text for column, text in value.items()}.items())
        elif key == "time":
            options[key] = sorted(dict.fromkeys(names(value)).items())
        elif key in _MAPS:
            raise ValueError(f"{key} maps each column to its separator: {{'tags': '+'}}")
        elif key == "missing":
            options[key] = missing_spellings(value)
        elif isinstance(value, float) and not np.isfinite(value):
            raise ValueError(f"{key} must be a finite number, not {value}")
        elif key == "exposure":
            options[key] = name(value)
        elif key == "positive":
            options[key] = spellings([value])[0]
        elif key == "random_state":
            options["seed"] = _seed(value)
        else:
            options[key] = value
    return options


def missing_spellings(missing: Any) -> list[str] | None:
    """The parameter `missing` as text. `None` stands for the usual spellings."""
    return None if missing is None else spellings(_as_list(missing))


def to_json(options: dict[str, Any]) -> str:
    return json.dumps(options, default=_builtin)


def _seed(random_state: object) -> object:
    if isinstance(random_state, np.random.RandomState):
        return random_state.randint(2**31)
    if isinstance(random_state, np.random.Generator):
        return random_state.integers(2**31)
    return random_state


def _as_list(one_or_many: Any) -> Any:
    return [one_or_many] if np.isscalar(one_or_many) else one_or_many


def _builtin(value: Any) -> Any:
    """A NumPy number, or any collection, as JSON can have it."""
    return value.tolist() if hasattr(value, "tolist") else list(value)
