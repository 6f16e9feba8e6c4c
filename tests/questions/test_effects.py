"""Effects are what `predict` gives over the grid of levels. R's own answers are among the cases."""

import datetime as dt
import itertools

import polars as pl
import pytest
from truth import ROOT, mixed_table

import fitline
from fitline import FitlineError

TABLE = pl.DataFrame(mixed_table(3))


def averaged(model, **fixed):
    shares = {n: dict(TABLE[n].value_counts(normalize=True).rows()) for n in ("g", "h")}
    total = 0.0
    for g, h in itertools.product(*shares.values()):
        point = {"a": TABLE["a"].mean(), "b": TABLE["b"].mean(), "g": g, "h": h} | fixed
        total += shares["g"][g] * shares["h"][h] * model.predict(point)[0]
    return total


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a * g * h + b",
        "y ~ 0 + g:a + h:log(b) + I(a/b - b^a)",
        "y ~ ns(b, 3):h + scale(a) * g + offset(sqrt(b) * a) + poly(a, 3)",
        "y ~ exp(-a) + sin(b):cos(a) + abs(a - 3):g + log1p(b) + log2(b):h + log10(b):a",
        'y ~ g + h + a:I(g == "west") + I(b * (h == "yes"))',
    ],
)
@pytest.mark.parametrize("weights", [None, "w"])
def test_effects_are_averages_of_predictions(kernel, formula, weights):
    model = fitline.fit(TABLE, formula, weights=weights)
    found = model.effects().to_dict()
    assert {entry["column"] for entry in found["slopes"]} == {"a", "b"}
    for entry in found["slopes"]:
        name, mean = entry["column"], TABLE[entry["column"]].mean()
        low, high = (averaged(model, **{name: mean + d}, **entry["given"]) for d in (-1e-5, 1e-5))
        assert entry["estimate"] == pytest.approx((high - low) / 2e-5, rel=1e-6, abs=1e-9)
    assert len(found["means"]) == 5
    for entry in found["means"]:
        assert entry["estimate"] == pytest.approx(
            averaged(model, **{entry["column"]: entry["level"]})
        )


def test_they_survive_saving_merging_grouping_and_a_change_of_baseline(tmp_path):
    formula, options = "y ~ log(b):h + a", {"weights": "w"}
    expected = fitline.fit(TABLE.filter(g="west"), formula, **options).effects().table
    fitline.fit_groups(TABLE[:90], formula, by="g", **options).save(tmp_path / "m")
    found = fitline.load(tmp_path / "m").update(TABLE[90:])["west"].effects().table
    for name in ("estimate", "standard_error"):
        assert found[name].to_list() == pytest.approx(expected[name].to_list())
    means = [
        fitline.fit(TABLE, "y ~ a * g", baseline=b)
        .effects()
        .table.filter(kind="mean")
        .sort("level")
        for b in ({}, {"g": "west"})
    ]
    assert means[0]["conf_low"].to_list() == pytest.approx(means[1]["conf_low"].to_list())


def test_an_offset_of_a_billion_costs_no_digits():
    data = TABLE.with_columns(a=(pl.col("a") * 64).round())
    near, far = (
        fitline.fit(data.with_columns(pl.col("a") + shift), "y ~ a + I(a^2) + g").effects().table
        for shift in (0, 1e6)
    )
    assert far["estimate"].to_list() == pytest.approx(near["estimate"].to_list(), rel=1e-7)


def test_held_values_are_read_as_the_data_is():
    days = [dt.date(2020, 1, 1) + dt.timedelta(9 * k) for k in range(200)]
    model = fitline.fit(TABLE.with_columns(day=pl.Series(days)), "y ~ a * g + day + month(day)")
    found = model.effects({"Day": "2021-03-04", "g": "West", "a": "9"})
    assert found.held == {"g": "west", "a": 9, "day": "2021-03-04", "month(day)": 3}
    west = found.table.filter(kind="mean", level="west")["estimate"].item()
    assert west == pytest.approx(
        model.predict({"a": 9, "g": "west", "day": dt.date(2021, 3, 4)})[0]
    )
    assert "'a' is held outside" in " ".join(found.notes)
    for at, words in [
        ({"z": 1}, "no predictor"),
        ({"g": "east"}, "'east'"),
        ({"a": [1, 2]}, "one"),
    ]:
        with pytest.raises(FitlineError, match=words):
            model.effects(at)


def test_what_the_rows_cannot_tell_is_undefined():
    rows = TABLE.filter((pl.col("g") != "west") | (pl.col("h") == "no"))
    found = fitline.fit(rows, "y ~ g * h + a + I(2 * a) + b").effects()
    means = dict(found.table.filter(kind="mean")["level", "estimate"].rows())
    assert [level for level, mean in means.items() if mean is None] == ["west", "yes"]
    twins = fitline.fit(TABLE.with_columns(c=2 * pl.col("a")), "y ~ a + b + c").effects()
    assert twins.table["estimate"].is_null().to_list() == [True, False, True]
    assert "aliased" in twins.notes[0]


def test_a_penalised_fit_has_effects_without_intervals():
    model = fitline.fit(TABLE, "y ~ a + b", solver=fitline.Ridge(1.0))
    table = model.effects().table
    assert table["estimate"].to_list() == list(model.coefficients.values())[1:]
    assert table["conf_low"].is_null().all()


def test_format_1_gives_effects_or_asks_for_a_value(tmp_path):
    folder = ROOT / "tests" / "models" / "format-1"
    old = fitline.load(folder / "robust.model.json")
    new = fitline.fit(folder / "rows.csv", old.formula, se="hc3", level=0.9)
    for name in ("estimate", "conf_low"):
        assert old.effects().table[name].to_list() == pytest.approx(
            new.effects().table[name].to_list()
        )
    logged = fitline.load(folder / "logged.json")
    with pytest.raises(FitlineError, match=r"typical value of 'a'.*at="):
        logged.effects()
    slope = logged.effects({"a": 2}).table["estimate"][0]
    assert slope == pytest.approx(logged.coefficients["log(a)"] / 2)


def test_the_table_has_the_same_types_whatever_it_holds():
    data = {"x": [1, 2, 3, 4], "y": [3, 5, 6, 9]}
    plain, empty = (fitline.fit(data, formula).effects().table for formula in ("y ~ x", "y ~ 1"))
    assert plain.schema == empty.schema
    assert set(plain.dtypes) == {pl.String, pl.Float64}
