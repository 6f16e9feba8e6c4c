"""Conditions, offsets, parts of dates, baselines and computed weights."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from distributed import Client
from hypothesis import given
from hypothesis import strategies as st
from truth import assert_same_fit, coefficients, mixed_table

import fitline
from fitline import FitlineError

DAYS = [dt.date(2023, 12, 1) + dt.timedelta(k) for k in range(200)]
TABLE = pl.DataFrame(mixed_table(0) | {"day": DAYS}).with_columns(
    c=pl.when(pl.int_range(200) % 7 > 0).then(pl.col("b") - pl.col("a")),
    k=pl.when(pl.int_range(200) % 11 > 0).then("g"),
    flag=pl.col("w") > 1,
)
ATOMS = [
    ("a > 0", pl.col("a") > 0),
    ("c <= 2 * w", pl.col("c") <= 2 * pl.col("w")),
    ("k != 'west'", pl.col("k") != "west"),
    ('"yes" == h', pl.col("h") == "yes"),
    ("k == g", pl.col("k") == pl.col("g")),
    ("flag", pl.col("flag")),
    ("flag == FALSE", ~pl.col("flag")),
    ('day >= "2024-02-29"', pl.col("day") >= dt.date(2024, 2, 29)),
    ("weekday(day) < 6", pl.col("day").dt.weekday() < 6),
]
CONDITIONS = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.builds(lambda a, b: (f"({a[0]} & {b[0]})", a[1] & b[1]), inner, inner),
        st.builds(lambda a, b: (f"({a[0]} | {b[0]})", a[1] | b[1]), inner, inner),
        st.builds(lambda a: (f"!{a[0]}", ~a[1]), inner),
    ),
    max_leaves=4,
)


@given(CONDITIONS, st.sampled_from(["y ~ a + b", "y ~ a + log(b)"]))
def test_where_keeps_the_rows_that_polars_keeps(condition, formula):
    kept = TABLE.filter(condition[1])
    if kept.height:
        found = fitline.fit(TABLE, formula, where=condition[0])
        assert coefficients(found) == pytest.approx(coefficients(fitline.fit(kept, formula)))
        assert (found.n, found.n_missing) == (
            kept.height,
            TABLE.select(condition[1]).null_count().item(),
        )


@pytest.mark.parametrize(
    "options",
    [{}, {"weights": "w"}, {"se": "hc3"}, {"cluster": "g"}, {"cv": 3}, {"solver": fitline.SGD()}],
)
def test_where_with_other_options(kernel, options):
    found = fitline.fit(TABLE, "y ~ a + c", where="b < 3", **options)
    expected = fitline.fit(TABLE.filter(pl.col("b") < 3), "y ~ a + c", **options)
    assert_same_fit(found, expected, 1e-10)
    assert found.cv_rmse == pytest.approx(expected.cv_rmse)


def test_a_saved_condition_holds_for_updates_but_not_for_predictions(tmp_path):
    options = {"where": 'k != "west"', "weights": "1 / b^2", "baseline": {"h": "yes"}}
    fitline.fit(TABLE[:90], "y ~ a + h", **options).save(tmp_path / "m")
    model = fitline.load(tmp_path / "m").update(TABLE[90:])
    kept = TABLE.filter(pl.col("k") != "west").with_columns(v=1 / pl.col("b") ** 2)
    expected = fitline.fit(kept, 'y ~ a + I(h == "no")', weights="v")
    assert coefficients(model) == pytest.approx(coefficients(expected))
    assert model.terms[-1] == "h[no]"
    assert np.isfinite(model.predict(TABLE["a", "h"])).all()
    assert model.residuals(TABLE).height == kept.height
    with pytest.raises(FitlineError, match="the condition is"):
        fitline.merge([model, fitline.fit(TABLE, "y ~ a + h", weights="1 / b^2")])


def test_groups_under_a_condition():
    found = fitline.fit_groups(TABLE, "y ~ a + h", by="g", where='g != "west" & b > 2')
    assert list(found) == ["north", "south"]
    kept = TABLE.filter(pl.col("b") > 2, g="south")
    assert_same_fit(found["south"], fitline.fit(kept, "y ~ a + h"))


def test_a_cluster_gives_the_same(tmp_path):
    for k, part in enumerate(TABLE.iter_slices(50)):
        part.write_csv(tmp_path / f"{k}.csv")
    formulas = ["y ~ ns(a, 3) + offset(b)", "y ~ scale(c) * factor(quarter(day)) + I(a > 0)"]
    options = {"where": "k != 'west'", "weights": "1 / b", "se": "hc1"}
    with Client(processes=False, dashboard_address=None, protocol="inproc") as client:
        found = fitline.fit_each(tmp_path, formulas, client=client, **options)
    for one, other in zip(found, fitline.fit_each(TABLE, formulas, **options), strict=True):
        assert_same_fit(one, other, 1e-10)


def test_labels_match_as_text_and_float32_at_its_own_precision(write):
    path = write("v,x,y\n3.1,1,1\n3.10,1,2\n3.10,2,4\n3.1,2,9\n")
    assert fitline.fit(path, "y ~ x", where='v == "3.10"').coefficients["x"] == 2
    data = {"x": np.array([0.1, 0.1, 0.2], np.float32), "y": [1, 3, 9]}
    assert coefficients(fitline.fit(data, "y ~ 1", where="x == 0.1")) == [2]


def test_a_text_that_no_row_has_is_pointed_out():
    assert "'wets'" in fitline.fit(TABLE, "y ~ a", where="g != 'wets'").notes[0]
    with pytest.raises(FitlineError, match=r"No rows are left.*'wets'"):
        fitline.fit(TABLE, "y ~ a", where="g == 'wets'")


@given(st.lists(st.datetimes(dt.datetime(1800, 1, 1), dt.datetime(2200, 1, 1)), min_size=1))
def test_parts_of_dates(times):
    times = [time.replace(second=0, microsecond=0) for time in times]
    truth = {
        "year": lambda t: t.year,
        "quarter": lambda t: (t.month + 2) // 3,
        "month": lambda t: t.month,
        "weekday": lambda t: t.isoweekday(),
        "hour": lambda t: t.hour,
    }
    for part, of in truth.items():
        model = fitline.fit({"t": times, "y": list(map(of, times))}, f"y ~ offset({part}(t))")
        assert (model.coefficients["(Intercept)"], model.mse) == (0, 0)


def test_an_offset_is_in_fitted_values_and_scores():
    model = fitline.fit(TABLE, "y ~ a + offset(2 * b)")
    slope, intercept = np.polyfit(TABLE["a"], TABLE["y"] - 2 * TABLE["b"], 1)
    fitted = (intercept + slope * TABLE["a"] + 2 * TABLE["b"]).to_numpy()
    assert model.residuals(TABLE)["fitted"].to_numpy() == pytest.approx(fitted)
    assert model.predict(TABLE["a", "b"].to_numpy()) == pytest.approx(fitted)
    y = TABLE["y"].to_numpy()
    assert model.score(TABLE)["r_squared"] == pytest.approx(1 - np.var(y - fitted) / np.var(y))


def test_knots_are_kept_by_an_update_and_must_agree_in_a_merge():
    first, second = (fitline.fit(part, "y ~ ns(a, 3)") for part in (TABLE[:100], TABLE[100:]))
    low, *knots, high = np.quantile(TABLE["a"][:100], [0, 1 / 3, 2 / 3, 1]).tolist()
    fixed = f"y ~ ns(a, knots = c{tuple(knots)}, Boundary.knots = c({low}, {high}))"
    merged = fitline.merge([fitline.fit(part, fixed) for part in (TABLE[:100], TABLE[100:])])
    assert coefficients(first.update(TABLE[100:])) == pytest.approx(coefficients(merged))
    with pytest.raises(FitlineError, match="each learned 'ns"):
        fitline.merge([first, second])


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ relevel(g, ref = 'west')", {}, "baseline="),
        ("y ~ C(g, Treatment(reference='west'))", {}, "baseline="),
        ("y ~ bs(a, df = 4)", {}, "ns(x, 4)"),
        ("y ~ lag(a)", {}, "earlier row"),
        ("y ~ np.log(b)", {}, "Did you mean 'log'"),
        ("y ~ splines::ns(a, 3)", {}, "package's name"),
        ("y ~ a + (1 | g)", {}, "random effect"),
        ("y ~ I(a - mean(a))", {}, "scale(x)"),
        ("y ~ a", {"where": "a between 1 and 2"}, "a range"),
        ("y ~ a", {"where": "a is not null"}, "dropped anyway"),
        ("y ~ a", {"where": "a %% 2 == 0"}, "no remainder"),
        ("y ~ a", {"where": "a < 100,000"}, "no commas"),
        ("y ~ a", {"where": "df$a > 0"}, "without its table"),
        ("y ~ a", {"where": "a != 'unknown'"}, "marks a gap"),
        ("y ~ a", {"baseline": {"g": "west"}}, "formula has none"),
        ("y ~ a > 0", {}, "inside I()"),
        ("y ~ a * offset(b)", {}, "term of its own"),
        ("y ~ I(offset(b))", {}, "term of its own"),
        ("y ~ year(a)", {}, "column of dates"),
        ("y ~ ns(flag, 3)", {}, "two knots"),
        ("y ~ ns(b, knots = c(0, 2))", {}, "lie between"),
        ("y ~ ns(b, 2.5)", {}, "whole number"),
        ("y ~ I(b^scale(3))", {}, "uses no column"),
        ("y ~ a", {"subset": "a > 0"}, "where='age < 50'"),
        ("y ~ a", {"cov_type": "HC1"}, "se='hc1'"),
        ("y ~ a", {"where": "g = 'west'"}, "=="),
        ("y ~ a", {"where": "g == west"}, "in quotes"),
        ("y ~ a", {"where": "a > 0 and b > 2"}, "& for and"),
        ("y ~ a", {"where": "g %in% c('a')"}, "with |"),
        ("y ~ a", {"where": "0 < a < 1"}, "two things"),
        ("y ~ a", {"where": "b == 1 | 2"}, "must name a column"),
        ("y ~ a", {"where": "day > 2024-01-31"}, "holds dates"),
        ("y ~ a", {"where": "day > '31/01/2024'"}, "holds dates"),
        ("y ~ a", {"where": "a > '1'"}, "Leave out the quotes"),
        ("y ~ a", {"where": "g < 'p'"}, "must hold numbers"),
        ("y ~ a", {"where": "b"}, "neither true nor false"),
        ("y ~ a", {"where": "log(a) < 0"}, "neither true nor false"),
        ("y ~ a", {"where": "scale(a) < 2"}, "learns from the rows"),
        ("y ~ a", {"where": "__import__('os')"}, "no function"),
        ("y ~ a", {"weights": "sqrt(a)"}, "a weight must be"),
        ("y ~ a + g", {"baseline": {"g": "wets"}}, "Did you mean 'west'"),
        ("y ~ a + g", {"baseline": {"a": 1}}, "factor()"),
    ],
)
def test_mistakes_and_habits_get_the_way_to_say_it(formula, options, words):
    with pytest.raises(FitlineError) as caught:
        fitline.fit(TABLE, formula, **options)
    assert words in str(caught.value)
