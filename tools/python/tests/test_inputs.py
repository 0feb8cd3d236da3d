"""One logical row gives one prediction, whatever holds it."""

import datetime as dt
import decimal
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import pairnet
from pairnet import MLPClassifier, PairNetClassifier

DAY, MOMENT = dt.date(2024, 2, 29), dt.datetime(2024, 2, 29, 13, 5, 1)

#: Three cells as a file has them, and ways in which pandas may hold them.
SPELLINGS = {
    "7,-12,": [
        pd.Series([7, -12, np.nan]),
        pd.Series([7, -12, None], dtype="Int64"),
        pd.Series([7, -12, None], dtype="int16[pyarrow]"),
        pd.Series([7, -12, None], dtype="category"),
        pd.Series([7, -12, np.nan], dtype="Sparse[float]"),
        pd.Series(np.array([7, -12, np.nan], ">f8")),
        pd.Series([np.int8(7), " -12.0", pd.NA], dtype=object),
    ],
    "0.1,2.50,NaN": [
        pd.Series([0.1, 2.5, None], dtype="float32"),
        pd.Series([0.1, 2.5, None], dtype="Float64"),
        pd.Series([np.float32(0.1), decimal.Decimal("2.50"), np.nan], dtype=object),
    ],
    "a,7,NA": [
        pd.Series(["a", "7", None], dtype="string"),
        pd.Series([np.str_("a"), 7, None], dtype=object),
        pd.Series(["a", 7.0, None], dtype="category"),
    ],
    "True,false,null": [
        pd.Series([True, False, None], dtype="boolean"),
        pd.Series([True, np.False_, None], dtype=object),
    ],
    "2024-02-29,2024-02-29 13:05:01,": [
        pd.Series([DAY, MOMENT, pd.NaT], dtype=object),
        pd.Series([DAY, MOMENT, None], dtype="datetime64[ns]"),
    ],
    "12345678901234567890123,9007199254740993,1.5": [
        pd.Series([12345678901234567890123, 2**53 + 1, 1.5], dtype=object)
    ],
}


@pytest.mark.parametrize("texts", SPELLINGS)
def test_typed_cells_score_as_their_text_does(texts, command, scores):
    cells = texts.split(",")
    lines = [f"{int(n % 4 <= at)},{cell}" for n in range(40) for at, cell in enumerate(cells)]
    Path("train.csv").write_text("\n".join(["label,x", *lines]))
    command("train train.csv -o m.pnet")
    expected = scores("m.pnet train.csv")[:3]
    model = pairnet.load("m.pnet")
    unseen = model.predict_proba_one({"x": "unseen"})[1]
    assert len({*expected.tolist(), unseen}) == 4
    for column in SPELLINGS[texts]:
        assert model.predict_proba(column.to_frame("x"))[:, 1].tolist() == expected.tolist(), column
        assert [
            model.predict_proba_one({"x": cell})[1] for cell in column.array
        ] == expected.tolist()


def test_the_command_and_pandas_train_the_same_model_and_score_alike(flights, command, scores):
    flights[:30_000].to_csv("train.csv", index=False)
    command("train train.csv -o command.pnet")
    frame = pd.read_csv("train.csv")
    X, y = frame.drop(columns="label"), frame["label"]
    expected = scores("command.pnet train.csv")
    np.testing.assert_array_equal(pairnet.load("command.pnet").predict_proba(frame)[:, 1], expected)
    for arguments in [(X, y), (frame, "label"), ("train.csv",), (pl.from_pandas(frame), "label")]:
        PairNetClassifier(shuffle=False).fit(*arguments).save("python.pnet")
        np.testing.assert_array_equal(scores("python.pnet train.csv"), expected)


def test_the_command_resumes_and_measures_a_model_with_named_classes(clicks, command):
    X, y = clicks
    frame = X.assign(verdict=np.array(["ham", "spam"])[y])
    frame.to_csv("train.csv", index=False)
    model = PairNetClassifier(epochs=1, auto_crosses=0)
    model.fit(X, frame["verdict"], sample_weight=np.full(len(X), 2))
    model.save("m.pnet")
    command("train train.csv --resume m.pnet -o m.pnet --window 0 --no-shuffle --force")
    model.partial_fit(X, frame["verdict"])
    np.testing.assert_array_equal(pairnet.load("m.pnet").predict_proba(X), model.predict_proba(X))
    assert model.info()["rows"] == 2 * len(X)
    measured = json.loads(command("eval m.pnet train.csv --json"))
    assert measured["accuracy"] == pytest.approx(model.score(X, frame["verdict"]))


def test_classes_stay_sorted_when_the_commands_positive_is_the_lesser(clicks, command, scores):
    X, y = clicks
    X.assign(label=np.array(["timely", "late"])[y]).to_csv("train.csv", index=False)
    command("train train.csv --positive late -o m.pnet")
    model = pairnet.load("m.pnet")
    assert model.classes_.tolist() == ["late", "timely"]
    np.testing.assert_array_equal(model.predict_proba(X)[:, 0], scores("m.pnet train.csv"))


def test_a_dense_model_is_shared_with_the_command(command, scores):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=["a", "b", "c"])
    X.assign(label=X.to_numpy().argmax(axis=1)).to_csv("train.csv", index=False)
    command("train train.csv --kind mlp --hidden 8 -o m.pnet")
    model = pairnet.load("m.pnet")
    expected = scores("m.pnet train.csv --proba")
    assert model.hidden == (8,)
    assert model.classes_.tolist() == [0, 1, 2]
    for data in (X, X[["c", "a", "b"]], X.to_numpy(), scipy.sparse.csr_array(X), "train.csv"):
        np.testing.assert_allclose(model.predict_proba(data), expected, atol=1e-6)


def test_dropped_leading_zeros_are_warned_of(command):
    lines = [f"{n % 2},0{n % 7}" for n in range(200)]
    Path("train.csv").write_text("\n".join(["label,zip", *lines]))
    command("train train.csv -o m.pnet")
    with pytest.warns(pairnet.DataWarning, match="100% of the values of 'zip' are unseen"):
        pairnet.load("m.pnet").predict_proba(pd.read_csv("train.csv"))


def test_every_container_gives_the_same_scores(clicks):
    X, y = clicks
    model = PairNetClassifier().fit(X, y)
    assert model.score(X, y) > 0.85  # A model that ignored its input would pass the rest.
    table = pa.Table.from_pandas(X)
    for data in [
        X[["noise", "device", "site"]].rename(columns=str.upper).assign(other=object()),
        X.set_index(X["site"].rename("device")),
        pl.from_pandas(X).with_columns(pl.col("site").cast(pl.Categorical)),
        pa.concat_tables([table[:7], table[7:]]),
        table.to_reader(100),
        X.to_dict("list"),
        X.to_records(index=False),
        X.to_numpy(),
        X.to_numpy().astype(str),
        X.to_numpy().tolist(),
        pd.DataFrame(X.to_numpy()),
    ]:
        np.testing.assert_array_equal(model.predict_proba(data), model.predict_proba(X))
    assert model.predict_proba(X[:0]).shape == (0, 2)


def test_columns_without_names_are_the_commands_numbered_ones(clicks, command, scores):
    X, y = clicks
    array = X.assign(site=X["site"].str[1:]).to_numpy(float)
    model = PairNetClassifier(ignore=[2]).fit(array, y, sample_weight=np.ones(len(y)))
    assert model.info()["columns"] == ["1", "2"]
    assert model.n_features_in_ == 3
    assert not hasattr(model, "feature_names_in_")
    model.save("m.pnet")
    np.savetxt("rows.csv", array, "%d", ",")
    np.testing.assert_array_equal(
        model.predict_proba(array)[:, 1], scores("m.pnet rows.csv --no-header")
    )


def test_names_need_not_be_text_and_may_clash_with_the_label(clicks):
    X, y = clicks
    X = X.set_axis([2020, ("a", 1), "label"], axis=1)
    model = PairNetClassifier(categorical=[2020]).fit(X, y)
    assert model.feature_names_in_.tolist() == ["2020", "('a', 1)", "label"]
    assert model.score(X.iloc[:, ::-1], y) > 0.85


def test_a_list_in_a_cell_is_its_values():
    tags = [["a", "b"], ["b"], ["c", "a"], []] * 50
    y = [1, 0, 1, 0] * 50
    listed = pairnet.LogisticClassifier(multi={"tags": "+"}).fit({"tags": tags}, y)
    expected = listed.predict_proba({"tags": ["a+b", "b"]})[:, 1].tolist()
    assert listed.predict_proba({"tags": tags[:2]})[:, 1].tolist() == expected
    assert [listed.predict_proba_one({"tags": it})[1] for it in ({"b", "a"}, {"b": 1})] == expected
    assert expected[0] > 0.5 > expected[1]


def test_files_take_the_commands_reading_options(tmp_path):
    path = tmp_path / "rows.txt"
    path.write_text("1:a\n0:b\nx:c\n")
    files = pairnet.Files(path, delimiter=":", no_header=True, skip_bad_rows=True)
    with pytest.warns(pairnet.DataWarning, match="1 bad row"):
        assert PairNetClassifier().fit(files, "1").report_["rows"] == 2


def test_a_value_that_would_drown_the_others_draws_a_warning(tmp_path):
    path = tmp_path / "heavy.vw"
    path.write_text("1 |a x:500 y |b p\n0 |a y |b q\n")
    with pytest.warns(pairnet.DataWarning, match="a value of 'a' has the weight 500"):
        PairNetClassifier().fit(path)


def test_errors_have_the_commands_words(clicks, command):
    Path("bad.csv").write_text("label,a\n1,x\n2,y\n")
    with pytest.raises(ValueError, match="line 3") as raised:
        PairNetClassifier().fit("bad.csv")
    words = str(raised.value).replace("`positive`", "--positive")
    words = re.sub(r"PairNet\w+\(objective='(\w+)'\)", r"--objective \1", words)
    assert command("train bad.csv", 1) == f"error: {words}\n"
    with pytest.raises(FileNotFoundError, match="absent"):
        pairnet.load("absent.pnet")
    with pytest.raises(ValueError, match=r"bad\.csv: .*not a pairnet model"):
        pairnet.load("bad.csv")


def test_data_that_cannot_be_used_says_why(clicks):
    X, y = clicks
    model = PairNetClassifier().fit(X, y)
    with pytest.raises(ValueError, match="no column is named 'site'"):
        model.predict(X.drop(columns="site"))
    with pytest.raises(ValueError, match="row 1, column 'device'"):
        model.predict(X.assign(device=2.0**60))
    with pytest.raises(TypeError, match="before one-hot encoding"):
        model.predict(scipy.sparse.eye(3))
    with pytest.raises(ValueError, match="row 2: the label is missing"):
        model.fit(X[:3], pd.Series([0, None, 1], dtype="Int64"))
    with pytest.raises(ValueError, match="'s4' is not a finite number"):
        MLPClassifier().fit(X.assign(site="s4"), y)


def test_bytes_records_and_mixed_lists_keep_their_values():
    labels = [(row % 6 < 3) != (row % 5 == 0) for row in range(60)]
    records = [
        {"id": bytes([200 + row % 6]), "tags": ["a", 1] if row % 3 else "b"} for row in range(60)
    ]
    model = pairnet.PairNetClassifier().fit(pd.DataFrame(records), labels)
    assert [field["values"] for field in model.info()["fields"]] == [6, 3]
    assert model.predict_proba(records)[1, 1] == model.predict_proba_one(records[1])[1]


def test_a_missing_marker_holds_for_arrays_too():
    numbers = np.array([[row % 7, row % 2] for row in range(80)], float)
    model = pairnet.MLPClassifier(missing=-999).fit(numbers, numbers[:, 1])
    marked, blank, unmarked = model.predict_proba(np.array([[-999, 0], [np.nan, 0], [-998, 0]]))
    assert marked.tolist() == blank.tolist()
    assert marked.tolist() != unmarked.tolist()


def test_a_bad_weight_is_named_by_its_own_column():
    frame = pd.DataFrame({"x": ["a", "b"], "w": [1, -1], "label": [0, 1]})
    with pytest.raises(ValueError, match="row 2, column 'w'"):
        PairNetClassifier().fit(frame, "label", "w")


def test_spellings_that_only_pandas_takes_for_missing_can_be_kept(command, scores):
    cells = ["NULL", "NA", "nan", "n/a", "", "7"]
    lines = [f"{row % 7 % 2},{cells[row % 6]},{row % 7 or ''}" for row in range(84)]
    Path("train.csv").write_text("\n".join(["label,x,n", *lines]))
    command("train train.csv -o m")
    frame = pd.read_csv("train.csv", keep_default_na=False)
    ours = pairnet.load("m").predict_proba(frame)[:, 1]
    np.testing.assert_array_equal(ours, scores("m train.csv"))
