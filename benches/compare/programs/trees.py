"""Trains boosted trees on a CSV file, or predicts with the result."""

import argparse
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

MOST_TREES = 1000
PATIENCE = 30


def read(path: Path, types: dict[str, Any]) -> tuple[Any, Any]:
    """Fields and labels. A value that training did not see becomes the category of none."""
    text = [name for name, kind in types.items() if kind is not float]
    table = pd.read_csv(path, dtype=dict.fromkeys(text, str), keep_default_na=False)
    for name in text:
        table[name] = types[name].get_indexer(table[name])
    return table[list(types)], table["label"]


def column_types(path: Path, numbers: bool) -> dict[str, Any]:
    """For each field, `float` or the index of its categories."""
    table = pd.read_csv(path, dtype=None if numbers else str, keep_default_na=False)
    return {
        name: float if pd.api.types.is_numeric_dtype(column) else pd.Index(column.unique())
        for name, column in table.drop(columns="label").items()
    }


def train(arguments: argparse.Namespace) -> None:
    types = column_types(arguments.data, arguments.numbers)
    categories = [name for name, kind in types.items() if kind is not float]
    training, valid = read(arguments.data, types), read(arguments.valid, types)
    settings = {"n_estimators": MOST_TREES, "learning_rate": arguments.learning_rate}
    # Imported here, so that no library's time includes loading another.
    if arguments.library == "LightGBM":
        import lightgbm

        has_classes = arguments.objective in ("binary", "multiclass")
        estimator = lightgbm.LGBMClassifier if has_classes else lightgbm.LGBMRegressor
        model = estimator(
            **settings, objective=arguments.objective, early_stopping_rounds=PATIENCE, verbose=-1
        )
        model.fit(*training, eval_set=[valid], categorical_feature=categories)
    elif arguments.library == "HistGradientBoostingClassifier":
        from sklearn.ensemble import HistGradientBoostingClassifier

        # With its defaults, it holds out rows of its own where it stops early.
        model = HistGradientBoostingClassifier(random_state=0).fit(*training)
    else:
        import catboost

        model = catboost.CatBoostClassifier(**settings, early_stopping_rounds=PATIENCE, verbose=0)
        model.fit(*training, eval_set=valid, cat_features=categories)
    arguments.model.write_bytes(pickle.dumps((model, types)))


def predict(arguments: argparse.Namespace) -> None:
    model, types = pickle.loads(arguments.model.read_bytes())
    fields, _ = read(arguments.data, types)
    if hasattr(model, "predict_proba"):
        outputs = model.predict_proba(fields)
        outputs = outputs[:, 1] if outputs.shape[1] == 2 else outputs
    else:
        outputs = model.predict(fields)
    np.savetxt(arguments.predictions, outputs, fmt="%.7f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "library", choices=["LightGBM", "CatBoost", "HistGradientBoostingClassifier"]
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    work = parser.add_mutually_exclusive_group(required=True)
    work.add_argument("--valid", type=Path, help="train, stopping early on this file")
    work.add_argument("--predictions", type=Path, help="predict into this file")
    parser.add_argument("--numbers", action="store_true", help="numbers are not categories")
    parser.add_argument("--objective", default="binary", help="one of LightGBM's")
    parser.add_argument("--learning-rate", type=float, default=0.1)
    arguments = parser.parse_args()
    (train if arguments.valid else predict)(arguments)


if __name__ == "__main__":
    main()
