"""Every result in every format, with users' text kept as text."""

import csv
import html
import io
import re

import numpy as np
import pytest
from markdown_it import MarkdownIt
from truth import EXAMPLES, mixed_table

import fitline

NASTY = ["a|b", "<b>x</b>", "[k](u)", "*s* _t_ `c`", r"\input{f} 5% $ & # ^ ~", "&amp;", "=1+1"]


def results():
    data = mixed_table(0, 140) | {"@g": NASTY * 20}
    model = fitline.fit(data, "y ~ a * `@g`")
    return {
        "fit": model,
        "effects": model.effects(),
        "test": model.test(
            *(
                f"`@g`[{level}] = 0"
                for level in NASTY
                if level != "*s* _t_ `c`" and level != "&amp;"
            )
        ),
        "comparison": fitline.fit_each(data, ["y ~ a", "y ~ 0 + `@g`"]),
        "groups": fitline.fit_groups(data, "y ~ a", by="@g"),
    }


@pytest.fixture(scope="module", params=list(results()))
def result(request):
    return results()[request.param]


def shown(page):
    assert set(re.findall(r"<(\w+)", page)) <= {
        *("p", "ul", "li", "strong", "table", "thead", "tbody", "tr", "th", "td"),
        *("div", "caption", "code", "b", "small", "style"),
    }
    assert "<b>x" not in page
    return html.unescape(page)


def test_markdown_and_html_show_the_text_as_it_is(result):
    rendered = MarkdownIt().enable(["table", "strikethrough"]).render(result.to_text("markdown"))
    for level in (level for level in NASTY if level in repr(result)):
        assert level in shown(rendered)
    assert "&lt;b&gt;x" in result._repr_html_()


def test_latex_runs_only_its_own_commands(result):
    source = result.to_text("latex")
    own = {"begin", "end", "hline", "item"}
    assert all(c in own or c.startswith("text") for c in re.findall(r"\\([a-zA-Z]+)", source))
    for sides, body in re.findall(r"tabular\}\{(\w+)\}(.*?)\\end", source, re.DOTALL):
        rows = [line for line in body.splitlines() if line.endswith(r"\\")]
        assert {len(re.findall(r"(?<!\\)&", row)) for row in rows} == {len(sides) - 1}
    assert not re.search(r"(?<!\\)[%#_^~]", source)


def test_csv_is_one_table_that_no_spreadsheet_runs(result):
    rows = list(csv.reader(io.StringIO(result.to_text("csv"))))
    assert len(set(map(len, rows))) == 1
    for cell in (cell for row in rows for cell in row):
        assert not re.match(r"[=+@]|-\D", cell)


def test_csv_has_every_digit_and_notes_go_aside(cli):
    arguments = "fit", EXAMPLES / "houses.csv", "-f", "price ~ age"
    run, expected = cli(*arguments, "--format", "csv"), cli(*arguments).out
    rows = list(csv.DictReader(io.StringIO(run.out)))
    assert [float(row["estimate"]) for row in rows] == cli(*arguments, "--json").json[
        "coefficients"
    ]
    assert "Dropped 1 row" in run.err
    assert cli(*arguments, "--format", "text").out == expected
    assert "either" in cli(*arguments, "--format", "csv", "--json").err
    assert "'latex'" in cli(*arguments, "--format", "tex").err


def test_a_large_category_is_one_line():
    data = mixed_table(0, 600) | {"store": np.array([f"s{k:02}" for k in range(30)] * 20)}
    model = fitline.fit(data, "y ~ a + store + g", baseline={"g": "west"})
    lines = repr(model).splitlines()
    assert "store (29 terms)" in lines
    assert not any("store[" in line for line in lines)
    assert "Baselines: store = s00, g = west." in " ".join(lines)
    assert model.to_text("csv").count("store[") == 29 == len(model.terms) - 4
    assert "s07" not in repr(model.effects()) + repr(fitline.compare([model, model]))


def test_many_models_stay_within_the_width():
    formulas = [f"y ~ poly(b, {k})" for k in range(1, 13)]
    printed = repr(fitline.fit_each(mixed_table(0), formulas))
    assert max(map(len, printed.splitlines())) <= 80
    assert printed.count("(12)") == 2


def test_typed_attributes():
    data = mixed_table(0)
    model = fitline.fit(data, "y ~ a + b + I(a + b)", se="HC0")
    X = np.column_stack([np.ones(200), data["a"], data["b"]])
    inverse = np.linalg.pinv(X)
    e = data["y"] - X @ inverse @ data["y"]
    assert model.covariance[:3, :3] == pytest.approx((inverse * e**2) @ inverse.T)
    assert np.isnan(model.covariance[3]).all()
    assert model.r_squared == pytest.approx(1 - e @ e / (200 * np.var(data["y"])))
    assert (model.n, model.df_residual, model.cv_rmse) == (200, 197, None)
    assert model.table["p"].to_list() == list(model.p_values.values()) == model.to_dict()["p"]
