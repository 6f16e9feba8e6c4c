"""Predictions, their marks, and scores."""

import numpy as np
import polars as pl
import pytest
from truth import mixed_table, sample

import fitline

SLOPES = {"g": list("aaaabbbb"), "x": [-2, -1, 1, 4, 10, 20, 30, 40], "y": [1, 3, 2, 5, 9, 8, 7, 3]}


def marks(model, rows):
    return model.predict(rows, interval="confidence")["extrapolated"].to_list()


def test_score_on_other_data():
    model, (X, y) = fitline.fit_arrays(*sample(4)), sample(5)
    errors, found = y - model.predict(X), model.score((X, y))
    expected = np.mean(errors**2) ** 0.5, np.mean(abs(errors)), 1 - np.mean(errors**2) / np.var(y)
    assert (found["rmse"], found["mae"], found["r_squared"]) == pytest.approx(expected)


@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ 0 + a + b", "y ~ a + b + g"])
@pytest.mark.parametrize(("offset", "kind"), [(0, "f8"), (1e9, "f8"), (0, "f4")])
def test_a_row_that_breaks_a_relation_of_the_fitted_rows(formula, offset, kind):
    random = np.random.default_rng(0)
    a = random.lognormal(size=500) * 10 + offset
    data = {"a": a.astype(kind), "b": (1.8 * a).astype(kind), "g": np.arange(500) % 40}
    data |= {"g": data["g"].astype(str).astype(object) + "th", "y": random.normal(size=500)}
    data["g"] = "level " + data["g"]
    model = fitline.fit(data, formula)
    assert model.coefficients["b"] is None
    assert not any(marks(model, data))
    new = {"a": [offset + 10] * 2, "b": [1.8 * (offset + 10), 1.8 * (offset + 10.1)]}
    assert marks(model, new | {"g": ["level 3th"] * 2}) == [False, True]


def test_nested_levels_that_were_never_seen_together():
    data = {"region": list("nnnnssss"), "town": list("aabbccdd"), "y": [1, 2, 4, 3, 6, 5, 9, 7]}
    model = fitline.fit(data, "y ~ region + town")
    assert marks(model, {"region": ["n", "s", "s"], "town": ["a", "c", "a"]}) == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("formula", ["y ~ x * g", "y ~ g:x", "y ~ g + g:I(x^2)"])
def test_a_level_with_its_own_slope_has_its_own_range(formula, tmp_path):
    table = pl.DataFrame(SLOPES)
    fitline.fit(table[::2], formula).update(table[1::2]).save(tmp_path / "m.json")
    new = {"g": list("aabb"), "x": [0, 35, 35, 3]}
    assert marks(fitline.load(tmp_path / "m.json"), new) == [False, True, False, True]
    assert not any(marks(fitline.fit(SLOPES, "y ~ x + g"), new))


def test_groups_mark_what_their_own_fit_would(cli, write, tmp_path):
    rows = ["k,a,b,y", "p,1,2,1", "p,2,4,3", "p,3,6,2", "q,1,6,1", "q,2,2,3", "q,3,5,2", "q,3,2,7"]
    assert cli("fit", write("\n".join(rows)), "--by", "k", "--save", tmp_path / "m.json").ok
    new = write("k,a,b\np,2,4\np,2,5\nq,2,5\nq,4,5\n", "new.csv")
    found = cli("predict", tmp_path / "m.json", new, "--json").json
    assert found["extrapolated"] == [False, True, False, True]

    table = pl.DataFrame(SLOPES)
    groups = fitline.fit_groups(
        [table.with_columns(k=1), table.with_columns(k=2, x=-pl.col("x"))], "y ~ x * g", by="k"
    )
    assert marks(groups, {"k": [1, 2, 2], "g": list("aaa"), "x": [3, 3, -3]}) == [
        False,
        True,
        False,
    ]


def test_a_prediction_interval_needs_the_new_weight():
    data = mixed_table(0)
    model = fitline.fit(data, "y ~ a", weights="1 / b^2")
    band = model.predict({"a": [0] * 3, "b": [1, 3, None]}, "prediction")
    mean = model.predict({"a": [0]}, "confidence")
    assert band["prediction"].to_list() == [mean["prediction"][0]] * 3
    extra = (band["high"] - band["prediction"]) ** 2 - (mean["high"] - mean["prediction"])[0] ** 2
    assert (extra[1], extra[2]) == (pytest.approx(9 * extra[0]), None)
    arrays = model.predict((np.zeros(2), np.array([1, 3])), "prediction")
    assert arrays["low"].to_list() == band["low"].to_list()[:2]
    for lacking in ({"a": [0]}, np.zeros(2)):
        with pytest.raises(fitline.FitlineError, match="new row's weight"):
            model.predict(lacking, "prediction")


def test_unseen_levels_and_groups_become_gaps_when_asked(cli, write, tmp_path):
    data, new = mixed_table(0), write("a,g,y\n1,north,3\n1,east,4\n,west,5\n2,west,6\n")
    known = {"a": [1, 2], "g": ["north", "west"], "y": [3, 6]}
    for model in (fitline.fit(data, "y ~ a * g"), fitline.fit_groups(data, "y ~ a", by="g")):
        model.save(tmp_path / "m")
        assert "--unseen gap" in cli("predict", tmp_path / "m", new).err
        found = cli("predict", tmp_path / "m", new, "--unseen", "gap", "--json").json
        first, last = model.predict(known)
        assert found["prediction"] == [pytest.approx(first), None, None, pytest.approx(last)]
        assert "1 row with a level that was not fitted" in found["notes"][0]
        assert "1 row with a gap" in found["notes"][-1]
        scored = cli("score", tmp_path / "m", new, "--unseen", "gap", "--json").json
        assert (scored["n"], scored["rmse"]) == (2, pytest.approx(model.score(known)["rmse"]))


def test_a_score_in_original_units():
    model = fitline.fit({"x": [1, 2, 3], "y": [10, 100, 1000]}, "log10(y) ~ x")
    assert model.score({"x": [1, 4], "y": [0, 9_990]}, original_units=True)["mae"] == pytest.approx(
        10
    )


def test_predictions_as_parquet(cli, write, tmp_path, small_blocks):
    small_blocks(500)
    fitline.fit({"x": [1, 2], "y": [3, 5]}).save(model := tmp_path / "m")
    rows, output = "id,x\n" + "=a,1\nb,\n" * 500, tmp_path / "out.parquet"
    for _ in range(2):
        assert cli("predict", model, write(rows), "--keep", "id", "-o", output).ok
    assert "line 1002" in cli("predict", model, write(rows + "c,oops\n"), "-o", output).err
    assert pl.read_parquet(output).rows() == [("=a", 3, False), ("b", None, False)] * 500
    pl.DataFrame({"prediction": [1]}).write_parquet(output)
    assert "would be lost" in cli("predict", model, write(rows), "-o", output).err
