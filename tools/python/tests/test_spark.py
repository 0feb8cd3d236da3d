"""A real Spark: a driver and two executor processes, all on the loopback address."""

import sys
from pathlib import Path

import numpy as np
import pyspark
import pytest
from flaky import Flaky
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.functions import vector_to_array
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from sklearn.metrics import log_loss

import pairnet
from pairnet.spark import LogisticClassifier, PairNetClassifier, PairNetModel, PairNetRegressor


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_HOME", str(Path(pyspark.__file__).parent))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        options = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.execution.arrow.pyspark.enabled": "true",
            "spark.sql.warehouse.dir": str(folder),
            "spark.scheduler.minRegisteredResourcesRatio": "1",
        }
        builder = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=options)
        with builder.getOrCreate() as session:
            session.sparkContext.addPyFile(str(Path(__file__).with_name("flaky.py")))
            yield session


@pytest.fixture(scope="module")
def train(spark, flights):
    return spark.createDataFrame(flights[:70_000]).cache()


@pytest.fixture(scope="module")
def model(train):
    return PairNetClassifier(numPartitions=4, rounds=3).fit(train)


def test_four_copies_learn_every_row_and_nearly_as_well_as_one(spark, model, flights):
    assert spark.sparkContext.defaultParallelism == 2
    assert model.estimator.info()["rows"] == 70_000
    alone = pairnet.PairNetClassifier().fit(flights[:70_000], "label")
    test = flights[70_000:]
    ours = log_loss(test["label"], model.estimator.predict_proba(test))
    best = log_loss(test["label"], alone.predict_proba(test))
    assert ours < best + 0.008


def test_scores_equal_the_commands(spark, model, flights, scores):
    test = flights[70_000:].reset_index()
    test.to_csv("test.csv", index=False)
    model.estimator.save("m.pnet")
    scored = model.transform(spark.createDataFrame(test)).cache()
    assert scored.columns == [*test.columns, "rawPrediction", "probability", "prediction"]
    ours = (
        scored.orderBy("index").select(vector_to_array("probability")[1], "prediction").toPandas()
    )
    expected = scores("m.pnet test.csv")
    np.testing.assert_array_equal(ours.iloc[:, 0], expected)
    np.testing.assert_array_equal(ours["prediction"], expected > 0.5)
    assert BinaryClassificationEvaluator().evaluate(scored) > 0.7


def test_a_retried_task_does_not_count_twice(spark, train, model, tmp_path):
    class Retried(PairNetClassifier):
        _local = Flaky

    spark.sparkContext.setLocalProperty("flaky.witness", str(tmp_path / "failed"))
    retried = Retried(numPartitions=4, rounds=3).fit(train)
    assert (tmp_path / "failed").exists()
    assert retried.estimator.to_bytes() == model.estimator.to_bytes()


def test_a_pipeline_with_weights_and_text_labels_is_saved_and_loaded(spark, clicks, tmp_path):
    X, y = clicks
    frame = X.rename(columns={"site": "web.site"}).assign(
        verdict=np.array(["ham", "spam"])[y], w=2.0
    )
    rows = spark.createDataFrame(frame)
    options = {"crosses": [["web.site", "device"]], "sample_rows": 1000}
    estimator = LogisticClassifier(labelCol="verdict", weightCol="w", rounds=1, options=options)
    estimator.setPredictionCol("guess").save(str(tmp_path / "estimator"))
    estimator = LogisticClassifier.load(str(tmp_path / "estimator"))
    Pipeline(stages=[estimator]).fit(rows).save(str(tmp_path / "fitted"))
    fitted = PipelineModel.load(str(tmp_path / "fitted"))
    assert isinstance(fitted.stages[0], PairNetModel)
    assert fitted.stages[0].estimator.classes_.tolist() == ["ham", "spam"]
    right = fitted.transform(rows).where("(guess = 1) = (verdict = 'spam')")
    assert right.count() > 0.85 * len(frame)


def test_bad_labels_are_refused_on_the_driver(spark):
    with pytest.raises(ValueError, match="PairNetRegressor"):
        PairNetClassifier().fit(spark.range(9).selectExpr("id", "id / 2 as label"))


def test_amounts_and_many_classes_are_fitted_in_rounds(spark):
    rows = spark.range(3000).selectExpr("id % 6 as a", "id % 3 * 100 as label")
    settings = {"rounds": 1, "numPartitions": 2, "options": {"sample_rows": 1000}}
    classified = PairNetClassifier(**settings).fit(rows).transform(rows)
    assert classified.where("prediction = label").count() == 3000
    assert len(classified.first().probability) == 3
    estimated = PairNetRegressor(**settings).fit(rows).transform(rows)
    assert estimated.where("abs(prediction - label) < 10").count() == 3000


def test_the_label_is_no_feature_and_rows_without_weight_are_passed_over(spark):
    rows = spark.range(900).selectExpr("id % 7 as a", "id % 2 as label", "int(id < 30) as w")
    estimator = PairNetClassifier(
        featuresCols=rows.columns, weightCol="w", rounds=1, options={"sample_rows": 100}
    )
    info = estimator.fit(rows).estimator.info()
    assert info["columns"] == ["a"]
    assert info["rows"] == 30


def test_predictions_are_numeric_labels_at_the_threshold_and_a_map_may_be_ignored(spark):
    rows = spark.range(600).selectExpr("id % 2 as a", "map('k', id) as m", "1 + id % 2 as label")
    model = PairNetClassifier(options={"ignore": ["m"]}, threshold=0.6).fit(rows)
    assert model.getThreshold() == 0.6
    assert model.transform(rows).where("prediction = label").count() == 600
    assert model.setThreshold(1.0).transform(rows).where("prediction = 1").count() == 600


def test_sparks_types_score_as_pandas_has_them(spark, every_type, tmp_path):
    frame = every_type.drop(columns=["uuid", "period", "clock"])
    estimator = pairnet.PairNetClassifier().fit(frame, "label")
    frame.reset_index().to_parquet(tmp_path / "types.parquet")
    rows = spark.read.parquet(str(tmp_path / "types.parquet"))
    # Spark reads Parquet's durations as bare counts.
    rows = rows.withColumn("duration", rows["duration"] * F.expr("INTERVAL 1 MICROSECOND"))
    scored = PairNetModel(estimator).transform(rows).orderBy("index")
    ours = scored.select(vector_to_array("probability")[1]).toPandas().iloc[:, 0]
    np.testing.assert_array_equal(ours, estimator.predict_proba(frame)[:, 1])


def test_a_dense_model_is_refused():
    with pytest.raises(TypeError, match="a sparse estimator"):
        PairNetModel(pairnet.MLPClassifier())
