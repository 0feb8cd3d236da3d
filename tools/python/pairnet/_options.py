"""An estimator's parameters as the host's options, which cross to it as JSON."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._native import spellings

#: The parameters that list columns, that list groups of them, and that map them to something.
_LISTS = ("only", "ignore", "numeric", "categorical")
_GROUPS = ("crosses", "interactions", "pairs")
_MAPS = ("multi", "value_weights", "time")


def from_parameters(parameters: dict[str, Any], numbered: list[str] | None) -> dict[str, Any]:
    """The options that are given. `numbered` names the columns of data that has only positions."""
    by_position: dict[object, str] = dict(enumerate(numbered or []))

    def name(column: object) -> str:
        return by_position.get(column, str(column))

    def names(columns: Any) -> list[str]:
        return [name(column) for column in _as_list(columns)]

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
        elif key == "positive":
            options[key] = spellings([value])[0]
        elif key == "random_state":
            is_generator = isinstance(value, np.random.RandomState)
            options["seed"] = value.randint(2**31) if is_generator else value
        else:
            options[key] = value
    return options


def missing_spellings(missing: Any) -> list[str] | None:
    """The parameter `missing` as text. `None` stands for the usual spellings."""
    return None if missing is None else spellings(_as_list(missing))


def to_json(options: dict[str, Any]) -> str:
    return json.dumps(options, default=_builtin)


def _as_list(one_or_many: Any) -> Any:
    return [one_or_many] if np.isscalar(one_or_many) else one_or_many


def _builtin(value: Any) -> Any:
    """A NumPy number, or any collection, as JSON can have it."""
    return value.tolist() if hasattr(value, "tolist") else list(value)
