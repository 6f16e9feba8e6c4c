"""Updates, merges and groups give what separate or whole fits give."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from truth import assert_same_fit, coefficients, exact_fit, mixed_table

import fitline
from fitline import FitlineError

TABLE = pl.DataFrame(mixed_table(0, 300)).sort("g", descending=True)
OLD, NEW = TABLE[:120], TABLE[120:]


@pytest.mark.parametrize("solver", [fitline.Exact(), fitline.Ridge(0.2), fitline.GradientDescent()])
def test_update_brings_a_new_baseline(solver, tmp_path):
    options = {"formula": "y ~ a * g + I(b^2)", "weights": "w", "solver": solver}
    old = fitline.fit(OLD, **options)
    old.save(tmp_path / "m.json")
    assert_same_fit(
        fitline.load(tmp_path / "m.json").update(NEW), fitline.fit(TABLE, **options), 1e-9
    )
    assert old.to_dict()["n"] == 120


def test_update_chooses_alpha_again():
    table, options = (
        pl.DataFrame(mixed_table(1, 12_000)),
        {"formula": "y ~ a + g", "solver": fitline.Lasso()},
    )
    updated, whole = (
        fitline.fit(table[:6000], **options).update(table[6000:]),
        fitline.fit(table, **options),
    )
    for key in ("alpha", "cv_rmse", "coefficients"):
        assert updated.to_dict()[key] == pytest.approx(whole.to_dict()[key], rel=1e-10)


def test_nothing_stale_is_carried_over():
    updated = (
        fitline.fit(OLD, "y ~ a", cluster="h", diagnostics=True).update(NEW.drop("h")).to_dict()
    )
    assert_same_fit(updated, fitline.fit(TABLE, "y ~ a"))
    assert "findings" not in updated
    assert "were dropped" in updated["notes"][0]


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (NEW, {"formula": "y ~ a + b"}, "the formula is 'y ~ a' in one and 'y ~ a \\+ b'"),
        (NEW, {"weights": "w"}, "weights is 'none' in one and 'w'"),
        (NEW.with_columns(a="g"), {}, "kind of column 'a'"),
        (NEW.with_columns(a=pl.format("{}%", "a")), {}, "unit of column 'a'"),
        (NEW, {"solver": fitline.Ridge(1.0)}, "solvers differ"),
    ],
)
def test_unlike_models_are_refused(data, options, words):
    with pytest.raises(FitlineError, match=words):
        fitline.merge(
            [fitline.fit(OLD, "y ~ a"), fitline.fit(data, **{"formula": "y ~ a"} | options)]
        )


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "y ~ a + I(b^2)"},
        {"formula": "y ~ a * g", "weights": "w"},
        {"formula": "y ~ 0 + g:h + b"},
        {"formula": "y ~ a + b", "se": "hc3"},
        {"formula": "y ~ a + b", "solver": fitline.Lasso(0.1)},
    ],
)
def test_each_group_is_its_own_fit(kernel, options, tmp_path):
    # Groups differ in size, in offset and in the levels that they see.
    k = pl.int_range(300).sqrt().floor().cast(int) // 3
    table = TABLE.with_columns(k=k, b=pl.col("b") + 1e3 * (k == 2), a=pl.col("a") * 10.0 ** (3 * k))
    table = table.with_columns(y=pl.when(pl.int_range(300) % 41 > 0).then("y")).sample(
        fraction=1, shuffle=True, seed=0
    )
    fitline.fit_groups(list(table.iter_slices(70)), by="k", **options).save(tmp_path / "m.json")
    groups = fitline.load(tmp_path / "m.json")
    assert list(groups) == [0, 1, 2, 3, 4, 5]
    complete = table.drop_nulls()
    predictions = groups.predict(complete)
    for key, result in zip(groups, groups.to_dict()["groups"], strict=True):
        alone = fitline.fit(table.filter(k=key), **options)
        assert result["group"] == {"k": key}
        assert_same_fit(result, alone, 1e-10)
        assert_same_fit(groups[key], alone, 1e-10)
        assert groups.table.filter(k=key)["estimate"].to_list() == result["coefficients"]
        assert_allclose(predictions[complete["k"] == key], alone.predict(complete.filter(k=key)))


def test_weak_groups_get_nulls_and_the_rest_go_on():
    data = {"k": list("abbbcccd"), "x": [1, 2, 2, 2, 1, 2, 3, None], "y": [1, 1, 2, 3, 2, 4, 7, 1]}
    result = fitline.fit_groups(data, "y ~ x", by="k").to_dict()
    assert [group["coefficients"][1] for group in result["groups"]] == [None, None, 2.5]
    assert "no fit, for 'd'" in result["notes"][-2]
    assert "2 groups: 'a', 'b'" in result["notes"][-1]


def test_groups_update_and_refuse_strangers():
    whole, old = (fitline.fit_groups(rows, "y ~ a + h", by="g") for rows in (TABLE, OLD))
    assert np.allclose(
        old.update(NEW).table["standard_error"], whole.table["standard_error"], rtol=1e-12
    )
    with pytest.raises(FitlineError, match="no model for the group 'north'"):
        old.predict(TABLE)


def test_the_order_of_terms_does_not_matter():
    formulas = "y ~ a + g + log(b) + h + w + a:g", "y ~ w + h + log(b) + A + g + A:g"
    merged = fitline.merge([fitline.fit(OLD, formulas[0]), fitline.fit(NEW, formulas[1])])
    assert_same_fit(merged, fitline.fit(TABLE, formulas[0]))
    assert merged._fit.sample.range("b") == (TABLE["b"].min(), TABLE["b"].max())


def test_groups_merge_in_any_order_of_terms_and_keep_their_gaps(tmp_path):
    index = pl.int_range(300)
    table = TABLE.with_columns(
        a=pl.when(index % 7 > 0).then("a"), b=pl.when(index % 11 > 0).then("b")
    )
    first = fitline.fit_groups(table[::2], "y ~ a + log(b) + h + a:h", by="g")
    second = fitline.fit_groups(table[1::2], "y ~ log(b) + a + h + a:h", by="g")
    fitline.merge([first, second]).save(tmp_path / "m.json")
    merged = fitline.load(tmp_path / "m.json")
    for key, result in zip(merged, merged.to_dict()["groups"], strict=True):
        alone = fitline.fit(table.filter(g=key), first.formula).to_dict()
        assert_same_fit(result, alone, 1e-10)
        assert result["notes"] == merged[key].to_dict()["notes"] == alone["notes"]
        assert "in 'a'" in result["notes"][0]
    with pytest.raises(FitlineError, match="some are grouped"):
        fitline.merge([first, first["north"]])


@pytest.mark.parametrize("weight", [1e12, 1e20, 1e25])
@pytest.mark.parametrize("rows_a_table", [40, 9])
def test_a_huge_weight_costs_a_group_no_digits(kernel, weight, rows_a_table):
    table = TABLE[:40].with_columns(
        k=1, w=pl.when(pl.int_range(40) == 23).then(weight).otherwise("w")
    )
    beta, _ = exact_fit([np.ones(40), table["a"], table["b"]], table["y"], table["w"])
    parts = list(table.iter_slices(rows_a_table))
    found = fitline.fit_groups(parts, "y ~ a + b", by="k", weights="w").table
    assert_allclose(found["estimate"], beta, rtol=1e-12)


def held_already(model, data):
    return any("more than once" in note for note in model.update(data).to_dict()["notes"])


@pytest.mark.parametrize(
    "options", [{}, {"weights": "w", "cv": 3}, {"by": "h"}, {"formula": "y ~ g * log(b)"}]
)
def test_data_that_is_added_again_gets_a_note(options, tmp_path):
    fit = fitline.fit_groups if "by" in options else fitline.fit
    parts = list(TABLE.iter_slices(60))
    model = fit(parts[:4], **{"formula": "y ~ a + b + g"} | options)
    parts[2].reverse().select(TABLE.columns[::-1]).write_csv(path := tmp_path / "d.csv")
    for data in (parts[0], [parts[4], parts[1]], path, TABLE[:240]):
        assert held_already(model, data)
    assert held_already(model.update(parts[4]), parts[4])
    swapped = parts[1].with_columns(y=pl.col("y").reverse())
    relabelled = parts[1].with_columns(g=pl.lit("east"))
    for data in (parts[4], parts[1][1:], swapped, relabelled):
        assert not held_already(model, data)


def test_what_was_learned_is_saved_and_reused(tmp_path):
    mean, deviation = OLD["a"].mean(), OLD["a"].std()
    fitline.fit(list(OLD.iter_slices(50)), "y ~ scale(a)").save(tmp_path / "m.json")
    model = fitline.load(tmp_path / "m.json")
    for found, rows in ((model, OLD), (model.update(NEW), TABLE)):
        by_hand = fitline.fit_arrays((rows["a"] - mean) / deviation, rows["y"])
        assert_allclose(coefficients(found), coefficients(by_hand))
        assert_allclose(found.predict(NEW), fitline.fit(rows, "y ~ a").predict(NEW))
    with pytest.raises(FitlineError, match=r"each learned 'scale\(a\)'"):
        fitline.merge([model, fitline.fit(NEW, "y ~ scale(a)")])
