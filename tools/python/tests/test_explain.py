"""Values by name, each row's reasons, and the report."""

import html

import pytest

from pairnet import DataWarning, PairNetClassifier


def test_values_are_listed_by_name(clicks):
    X, y = clicks
    table = PairNetClassifier().fit(X, y).explain(X, values=True, top=2).to_pandas()
    best = table[table["kind"] == "combination"].iloc[0]
    site, device = (part.split("=")[1] for part in best["name"].split(" \N{MULTIPLICATION SIGN} "))
    has_it = (X["site"].astype(str) == site) & (X["device"].astype(str) == device)
    assert best["rows"] == has_it.sum()
    assert best["effect"] > 0


def test_one_row_is_explained_against_a_baseline(clicks):
    X, y = clicks
    model = PairNetClassifier().fit(X, y)
    one = model.explain(X[:1], per_row=True, top=2, baseline=X).table
    assert one == model.explain(X, per_row=True, top=2).table[:3]
    assert one["reason"][0].as_py().startswith(f"site={X['site'].iloc[0]} ")
    with pytest.warns(DataWarning, match="`baseline`"):
        model.explain(X[:1], per_row=True)


def test_a_report_is_the_commands_page_and_a_notebook_shows_it(clicks, command, tmp_path):
    X, y = clicks
    X.assign(label=y).to_csv("data.csv", index=False)
    model = PairNetClassifier().fit("data.csv")
    model.save("m")
    command("report m data.csv -o command.html --title <b>")
    report = model.report(X, y, title="<b>")
    report.save("python.html")
    assert (tmp_path / "python.html").read_bytes() == (tmp_path / "command.html").read_bytes()
    assert "<b>" not in report.html
    assert html.unescape(report._repr_html_().split('srcdoc="')[1].split('"')[0]) == report.html
