import numpy as np
import polars as pl
import pytest
from truth import assert_same_fit, mixed_table

import fitline
from fitline import FitlineError

TABLE = pl.DataFrame(mixed_table(5)).with_columns(
    c=pl.when(pl.col("w") < 1.8).then(pl.col("a") ** 2)
)
FORMULAS = [
    "y ~ a",
    "y ~ 0 + g:a + c",
    "a ~ y + h:g",
    "log(b) ~ ns(a, 2) + offset(w)",
    "y ~ poly(a, 2)",
]


@pytest.mark.parametrize(
    "options", [{}, {"weights": "w", "se": "hc2"}, {"cluster": "g"}, {"solver": fitline.Ridge(0.1)}]
)
def test_each_formula_gets_its_own_fit_to_the_shared_rows(kernel, options):
    found = fitline.fit_each(TABLE, FORMULAS, **options)
    for model, formula in zip(found, FORMULAS, strict=True):
        expected = fitline.fit(TABLE.drop_nulls(), formula, **options).to_dict()
        assert_same_fit(model, expected | {"n_missing": TABLE["c"].null_count()}, 1e-10)


def test_one_reading_serves_them_all():
    found = fitline.fit_each(iter([TABLE[:100], TABLE[100:]]), ["y ~ a", "y ~ a + c"], cv=4)
    assert found[0].cv_rmse > found[0].mse ** 0.5
    assert found[0].residuals(TABLE).height == found[0].n == TABLE.drop_nulls().height


@pytest.mark.parametrize(
    ("small", "large", "nested"),
    [
        ("y ~ a", "y ~ poly(a, 3)", True),
        ("y ~ a + I(a^2)", "y ~ poly(a, 3)", True),
        ("y ~ a + g", "y ~ ns(a, 3) * g", True),
        ("y ~ a:b", "y ~ b * a", True),
        ("y ~ a + g", "y ~ 0 + g + g:a", True),
        ("y ~ 0 + a", "y ~ a", True),
        ("y ~ a", "y ~ b + g", False),
        ("y ~ a", "y ~ 0 + a + b + w", False),
        ("y ~ a + offset(w)", "y ~ a + b", False),
    ],
)
def test_only_nested_models_are_tested(small, large, nested):
    one, two = (
        fitline.fit(TABLE, small),
        fitline.fit(TABLE.reverse(), large, baseline={"g": "west"} if "g" in large else {}),
    )
    df = one.df_residual - two.df_residual
    for pair in ([one, two], [two, one]):
        first, test = fitline.compare(pair).tests
        assert first is None
        assert (test is not None) == nested
        if nested:
            assert test["f"] == pytest.approx(200 * (one.mse - two.mse) / df / two.residual_sd**2)


@pytest.mark.parametrize(
    ("rows", "formula", "options", "words"),
    [
        (TABLE, "y ~ a + c", {}, "different rows"),
        (TABLE.with_columns(pl.col("y") + 1e-3), "y ~ a + b", {}, "different rows"),
        (TABLE.with_columns(pl.col("a").reverse()), "y ~ a + b", {}, "different rows"),
        (TABLE, "exp(y) ~ a + b", {}, "responses differ"),
        (TABLE, "y ~ a + b", {"weights": "w"}, "weights differ"),
    ],
)
def test_unlike_models_are_never_ranked(rows, formula, options, words):
    found = fitline.compare([fitline.fit(TABLE, "y ~ a"), fitline.fit(rows, formula, **options)])
    assert found.tests == [None, None]
    assert words in " ".join(found.notes)
    assert "AIC" not in repr(found)
    assert "lowest" not in repr(found)


def test_the_commands(cli, tmp_path):
    TABLE.write_csv(data := tmp_path / "data.csv")
    for name, formula in {"a": "y ~ a", "b": "y ~ a + b"}.items():
        cli("fit", data, "-f", formula, "--epochs", 300, "--save", tmp_path / name)
    saved = cli("compare", tmp_path / "a", tmp_path / "b", "--json", "--plots", tmp_path).json
    together = cli("fit", data, "-f", "y ~ a", "-f", "y ~ a + b", "--epochs", 300, "--json").json
    assert saved["tests"][1] == pytest.approx(together["tests"][1])
    assert "Model 2 has the lowest AIC." in saved["notes"]
    assert (tmp_path / "cost.png").exists()
    assert "one model" in cli("fit", data, "-f", "y~a", "-f", "y~b", "--save", tmp_path / "c").err
    assert "--where" in cli("fit", data, "--subset", "a > 0").err


def test_cost_curves_are_overlaid():
    models = [fitline.fit(TABLE, "y ~ a", solver=fitline.GradientDescent(r, 9)) for r in (0.1, 0.5)]
    lines = fitline.compare(models).plot()["cost"].axes[0].lines
    for line, model in zip(lines, models, strict=True):
        assert np.array_equal(line.get_ydata(), model.cost_history)
    with pytest.raises(FitlineError, match="descents"):
        fitline.fit_each(TABLE, ["y ~ a", "y ~ b"]).plot()


def test_errors_from_other_folds_are_not_ranked():
    table = mixed_table(0)
    small, large = (fitline.fit(table, f, cv=k) for f, k in (("y ~ a", 3), ("y ~ a + b", 5)))
    notes = " ".join(fitline.compare([small, large]).notes)
    assert "folds differ" in notes
    assert "lowest cross-validated" not in notes
