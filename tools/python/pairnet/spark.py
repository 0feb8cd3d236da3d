"""Fitting and scoring on Spark: `pip install 'pairnet[spark]'`.

Each row draws a lot between 0 and 1, which decides its partition, its round and its turn. One task
trains the first model on the lowest lots. In every later round, each partition's task goes on from
the model so far, and the driver merges the results. A task's result depends on nothing but its rows
and that model, and only Spark's answer to the driver carries it, so a retry cannot count twice.
"""

import copy
import numbers
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.ml import Estimator, Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import (
    HasLabelCol,
    HasPredictionCol,
    HasProbabilityCol,
    HasRawPredictionCol,
    HasSeed,
    HasThreshold,
    HasWeightCol,
)
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.functions import ArrowUDFType, arrow_udf
from pyspark.sql.types import StructField

from . import _estimators as local
from ._fitted import unused
from ._inputs import numbered
from ._labels import encode

__all__ = ["LogisticClassifier", "PairNetClassifier", "PairNetModel", "PairNetRegressor"]

#: The rows that the first model learns from, which decide how columns are read.
_FIRST_ROWS = 20_000
#: Of more data it learns a third, up to this many rows, so that the copies share good crosses.
_MOST_FIRST_ROWS = 70_000
#: The most classes that a model can have.
_MOST_CLASSES = 4096


def _param(name: str, doc: str, convert: Callable[[Any], Any] | None = None) -> Param[Any]:
    return Param(Params._dummy(), name, doc, typeConverter=convert)


class _Outputs(HasPredictionCol, HasProbabilityCol, HasRawPredictionCol, HasThreshold):
    """The columns that a model adds. An empty name leaves one out."""

    def setParams(self, **params: Any) -> Self:
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def setPredictionCol(self, value: str) -> Self:
        return self._set(predictionCol=value)

    def setProbabilityCol(self, value: str) -> Self:
        return self._set(probabilityCol=value)

    def setRawPredictionCol(self, value: str) -> Self:
        return self._set(rawPredictionCol=value)

    def setThreshold(self, value: float) -> Self:
        return self._set(threshold=value)

    def _checked_threshold(self) -> float:
        if not 0 <= self.getThreshold() <= 1:
            raise ValueError(f"threshold is a probability, not {self.getThreshold()}")
        return self.getThreshold()


class PairNetModel(Model, _Outputs, MLReadable["PairNetModel"], MLWritable):
    """Scores a DataFrame with a fitted sparse estimator, which may also come of `pairnet.load`."""

    def __init__(self, estimator: local.SparseEstimator) -> None:
        super().__init__()
        if not isinstance(estimator, local.SparseEstimator):
            raise TypeError("Spark scores with a sparse estimator, such as a PairNetClassifier")
        #: The model on the driver; its `save` writes the command's file.
        self.estimator = estimator

    def _transform(self, dataset: DataFrame) -> DataFrame:
        names = self.estimator.info()["columns"]
        on_one_core = copy.copy(self.estimator).set_params(n_jobs=1)
        shared = dataset.sparkSession.sparkContext.broadcast(on_one_core)

        classes = getattr(self.estimator, "classes_", [])

        def score(*columns: pa.Array) -> pa.Array:
            table = pa.table(list(columns), names=names)
            if len(classes) == 0:
                return pa.array(shared.value.predict(table))
            probabilities = shared.value.predict_proba(table)
            if len(classes) == 2:
                return pa.array(probabilities[:, 1])
            starts = np.arange(0, probabilities.size + 1, len(classes), dtype=np.int32)
            return pa.ListArray.from_arrays(starts, probabilities.ravel())

        # Spark may repeat a deterministic expression in each column that uses it.
        kind = "array<double>" if len(classes) > 2 else "double"
        scorer = arrow_udf(score, kind, ArrowUDFType.SCALAR).asNondeterministic()
        score_column = unused("score", dataset.columns)
        outputs = self._output_columns(F.col(score_column), classes)
        outputs.pop("", None)
        if taken := outputs.keys() & dataset.columns:
            raise ValueError(f"the data already has the columns {sorted(taken)}")
        scored = dataset.withColumn(score_column, scorer(*map(_column, names)))
        return scored.withColumns(outputs).drop(score_column)

    def _output_columns(self, p: Column, classes: Any) -> dict[str, Column]:
        """What is made of `p`: an amount, the probability of a positive, or one for each class."""
        if len(classes) == 0:
            return {self.getPredictionCol(): p}
        labels = _predictions(classes)
        if len(classes) == 2:
            inside = F.greatest(F.least(p, F.lit(1 - 2**-25)), F.lit(2**-149))
            logit = F.log(inside) - F.log1p(-inside)
            raw = F.array(-logit, logit)
            probabilities = F.array(1 - p, p)
            prediction = F.when(p > self._checked_threshold(), labels[1]).otherwise(labels[0])
        else:
            raw = F.transform(p, lambda one: F.log(one))
            probabilities = p
            likeliest = F.array_position(p, F.array_max(p)).cast("int")
            prediction = F.element_at(F.lit(labels), likeliest)
        return {
            self.getRawPredictionCol(): array_to_vector(raw),
            self.getProbabilityCol(): array_to_vector(probabilities),
            self.getPredictionCol(): prediction,
        }

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader["PairNetModel"]:
        return _Reader()


class _Writer(MLWriter):
    """Spark's metadata, and the model file as the one cell of a table."""

    def __init__(self, model: PairNetModel) -> None:
        super().__init__()
        self.model = model

    def saveImpl(self, path: str) -> None:
        DefaultParamsWriter.saveMetadata(self.model, path, self.sparkSession)
        rows = [(self.model.estimator.to_bytes(),)]
        self.sparkSession.createDataFrame(rows, "model binary").write.parquet(f"{path}/data")


class _Reader(MLReader[PairNetModel]):
    def load(self, path: str) -> PairNetModel:
        metadata = DefaultParamsReader.loadMetadata(path, self.sparkSession)
        (row,) = self.sparkSession.read.parquet(f"{path}/data").collect()
        model = PairNetModel(_load(row.model))._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(model, metadata)
        return model


class _Estimator(
    Estimator[PairNetModel],
    _Outputs,
    HasLabelCol,
    HasWeightCol,
    HasSeed,
    DefaultParamsReadable[Any],
    DefaultParamsWritable,
):
    _local: type[local.SparseEstimator]

    featuresCols = _param(
        "featuresCols", "the columns to learn from; by default all", TypeConverters.toListString
    )
    rounds = _param("rounds", "how often the copies are merged", TypeConverters.toInt)
    numPartitions = _param(
        "numPartitions",
        "the copies that learn side by side; by default one for each core",
        TypeConverters.toInt,
    )
    options = _param("options", "keyword arguments of the estimator of this name in pairnet")

    def __init__(
        self,
        *,
        featuresCols: Sequence[str] | None = None,
        labelCol: str = "label",
        weightCol: str | None = None,
        predictionCol: str = "prediction",
        probabilityCol: str = "probability",
        rawPredictionCol: str = "rawPrediction",
        threshold: float = 0.5,
        rounds: int = 4,
        numPartitions: int | None = None,
        seed: int = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.setParams(**{name: value for name, value in locals().items() if self.hasParam(name)})

    def setFeaturesCols(self, value: Sequence[str]) -> Self:
        return self._set(featuresCols=value)

    def setLabelCol(self, value: str) -> Self:
        return self._set(labelCol=value)

    def setWeightCol(self, value: str) -> Self:
        return self._set(weightCol=value)

    def setSeed(self, value: int) -> Self:
        return self._set(seed=value)

    def _get(self, param: Param[Any], default: Any) -> Any:
        return self.getOrDefault(param) if self.isDefined(param) else default

    def _fit(self, dataset: DataFrame) -> PairNetModel:
        context = dataset.sparkSession.sparkContext
        rounds = self.getOrDefault(self.rounds)
        partitions = self._get(self.numPartitions, context.defaultParallelism)
        if min(rounds, partitions) < 1:
            raise ValueError("rounds and numPartitions must be at least 1")
        self._checked_threshold()
        label = self.getLabelCol()
        weight = self._get(self.weightCol, None)
        targets = [label] if weight is None else [label, weight]
        features = self._get(self.featuresCols, dataset.columns)
        names = [name for name in features if name.lower() not in map(str.lower, targets)] + targets
        if weight is not None:
            dataset = dataset.where(~_column(weight).try_cast("double").eqNullSafe(0))
        options = {"random_state": self.getSeed() % 2**63, **self._get(self.options, {})}
        estimator = self._local(**options).set_params(n_jobs=1)

        lot = unused("lot", names)
        rows = _deal(dataset.select(*map(_column, names)), lot, partitions, self.getSeed()).cache()
        try:
            # Amounts make two groups: those that are there, and those that are missing.
            is_there = F.when(_column(label).isNotNull(), 0)
            key = is_there if estimator._has_amounts else _column(label)
            groups = rows.groupBy(key).count().limit(_MOST_CLASSES + 1).collect()
            counts = {group[0]: group[1] for group in groups}
            if not counts:
                raise ValueError("the data: there are no rows to use")
            if len(counts) > _MOST_CLASSES:
                raise ValueError(f"there are over {_MOST_CLASSES} classes; see PairNetRegressor")
            if None in counts:
                raise ValueError(f"the data: the label is missing in {counts[None]} rows")
            # Bad labels are refused here, where the message is not buried in a task's failure.
            classes = estimator._first_classes(encode(list(counts))[0], may_guess=False)[0]
            total = sum(counts.values())
            usual = max(_FIRST_ROWS, min(total // 3, _MOST_FIRST_ROWS))
            first = min(1.0, max(options.get("sample_rows") or usual, 100) / total)

            def between(low: float, high: float) -> DataFrame:
                return rows.where((F.col(lot) >= low) & (F.col(lot) < high))

            def learn(base: local.SparseEstimator, some: DataFrame) -> list[local.SparseEstimator]:
                return _learn(base, some.drop(lot), label, weight, classes.labels)

            (estimator,) = learn(
                estimator, between(0, first).repartition(1).sortWithinPartitions(lot)
            )
            for low, high in pairwise(_bounds(first, rounds)):
                if copies := learn(estimator, between(low, high)):
                    estimator = local.merge(copies, base=estimator)
        finally:
            rows.unpersist()
        return self._copyValues(PairNetModel(estimator.set_params(n_jobs=None)))


class PairNetClassifier(_Estimator):
    """The pair network, fitted in rounds that each end in a merge."""

    _local = local.PairNetClassifier


class PairNetRegressor(_Estimator):
    """The same for amounts, or with `options={"objective": "poisson"}` for counts."""

    _local = local.PairNetRegressor


class LogisticClassifier(_Estimator):
    """Logistic regression, fitted in rounds that each end in a merge."""

    _local = local.LogisticClassifier


def _column(name: str) -> Column:
    """The column of this name, even if that has dots in it."""
    return F.col("`{}`".format(name.replace("`", "``")))


def _predictions(classes: Any) -> list[float]:
    """What `prediction` holds for each class: its label if that is a number, else its position."""
    if all(isinstance(label, numbers.Number) for label in classes.tolist()):
        return [float(label) for label in classes.tolist()]
    return [float(position) for position in range(len(classes))]


def _load(model: bytes) -> local.SparseEstimator:
    return cast(local.SparseEstimator, local.load(bytes(model)))


def _deal(rows: DataFrame, lot: str, partitions: int, seed: int) -> DataFrame:
    """The rows with their lots, dealt out at random and in order of lot within each partition.

    Sorting first makes a row's lot the same when Spark computes a lost partition again, whatever
    order a shuffle delivers it in. Sorting last lets a round skip the other rounds' cached blocks.
    """
    steady = rows.sortWithinPartitions(F.xxhash64(*map(_hashable, rows.schema)))
    drawn = steady.withColumn(lot, F.rand(seed))
    return drawn.repartition(partitions, lot).sortWithinPartitions(lot)


def _hashable(field: StructField) -> Column:
    """A column in a form that Spark will hash, which one with a map in it is not."""
    column = _column(field.name)
    return column.cast("string") if "map<" in field.dataType.simpleString() else column


def _bounds(first: float, rounds: int) -> list[float]:
    """The lots at which rounds end. Early rounds are shorter, since the copies then part faster."""
    ends = np.linspace(np.sqrt(first), 1, rounds + 1)[1:] ** 2
    return [first, *ends.tolist()] if first < 1 else []


def _learn(
    base: local.SparseEstimator, rows: DataFrame, label: str, weight: str | None, classes: Any
) -> list[local.SparseEstimator]:
    """For each partition that has rows, in order, a copy of `base` that has learned from them."""
    shared = rows.sparkSession.sparkContext.broadcast(pickle.dumps(base))
    # `mapInArrow` trips over a dot in a name, so the columns travel under numbers.
    names = rows.columns
    rows = rows.toDF(*numbered(len(names)))

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        # A worker keeps a broadcast's value between tasks, so each unpickles a copy of its own.
        estimator = pickle.loads(shared.value)
        context = TaskContext.get()
        count = 0
        if not estimator.__sklearn_is_fitted__():
            batches = [pa.Table.from_batches(list(batches))]
        for batch in batches:
            estimator.partial_fit(batch.rename_columns(names), label, classes, weight)
            count += len(batch)
        if count and context:
            yield pa.record_batch(
                {"partition": [context.partitionId()], "copy": [pickle.dumps(estimator)]}
            )

    try:
        results = rows.mapInArrow(task, "partition long, copy binary").collect()
    finally:
        shared.destroy()
    return [pickle.loads(result) for _, result in sorted(results)]
