"""The interfaces accept and refuse the same things, and each names an option in its own way."""

import numpy as np
import polars as pl
import pytest
from truth import assert_same_fit, mixed_table

import fitline
from fitline import SGD, FitlineError, Lasso

TABLE = pl.DataFrame(mixed_table(0))
X, Y = TABLE["a", "b"].to_numpy(), TABLE["y"].to_numpy()


@pytest.fixture
def command(cli, tmp_path):
    TABLE.write_csv(path := tmp_path / "d.csv")
    return lambda options: cli("fit", path, "-f", "y ~ a + b", *options.split(), "--json")


@pytest.mark.parametrize(
    ("options", "keywords", "named"),
    [
        ("--level 95", {"level": 95}, "level"),
        ("--penalty lasso --alpha 1 --level 0.9", {"solver": Lasso(1), "level": 0.9}, "level"),
        ("--penalty lasso --alpha 1 --se hc3", {"solver": Lasso(1), "se": "hc3"}, "se"),
        ("--se hc9", {"se": "hc9"}, "se"),
        ("--seed 1", {"seed": 1}, "seed"),
        ("--cv 1", {"cv": 1}, "cv"),
        ("--method sgd --cv 3", {"solver": SGD(), "cv": 3}, "cv"),
    ],
)
def test_refusals(command, options, keywords, named):
    assert f"--{named}" in command(options).err
    for call in (
        lambda: fitline.fit(TABLE, "y ~ a + b", **keywords),
        lambda: fitline.fit_arrays(X, Y, **keywords),
        lambda: fitline.fit_groups(TABLE, "y ~ a + b", by="g", **keywords),
    ):
        with pytest.raises(FitlineError, match=f"{named}=") as caught:
            call()
        assert "--" not in str(caught.value)


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("--method sgd --seed 4", {"solver": SGD(), "seed": 4}),
        ("--method sgd --seed 4", {"solver": SGD(seed=4)}),
        ("--cv 4 --seed 4", {"cv": 4, "seed": 4}),
        ("--cluster g --level 0.9", {"cluster": "g", "level": 0.9}),
        ("--diagnostics --weights w", {"diagnostics": True, "weights": "w"}),
    ],
)
def test_what_is_accepted(command, options, keywords):
    expected = command(options).json
    vectors = {k: TABLE[v].to_numpy() for k, v in keywords.items() if k in ("weights", "cluster")}
    arrays = fitline.fit_arrays(X, Y, names=["a", "b"], **keywords | vectors).to_dict()
    for found in (fitline.fit(TABLE, "y ~ a + b", **keywords).to_dict(), arrays):
        assert_same_fit(found | {"weights": expected["weights"]}, expected)
        assert found.keys() == expected.keys()
        assert found.get("cv_rmse") == pytest.approx(expected.get("cv_rmse"))


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("--cv 3", {"cv": 3}),
        ("--diagnostics", {"diagnostics": True}),
        ("--penalty lasso", {"solver": Lasso()}),
    ],
)
def test_what_groups_refuse(command, options, keywords):
    assert "Fits by group take no" in command(f"--by g {options}").err
    with pytest.raises(FitlineError, match="Fits by group take no"):
        fitline.fit_groups(TABLE, "y ~ a", by="g", **keywords)


@pytest.mark.parametrize(
    "options",
    [
        "--where a>0 --where b>0",
        "--weights w --weights b",
        "--by g --by h",
        "--header --no-header",
        "--epochs 1 --epochs 2",
    ],
)
def test_an_option_given_twice(command, options):
    run = command(options)
    assert not run.ok
    assert "more than once" in run.err


def test_a_seed_given_twice():
    with pytest.raises(FitlineError, match="seed is given twice"):
        fitline.fit_arrays(X, Y, solver=SGD(seed=1), seed=2)


def test_a_group_that_cannot_be_solved_is_refused_at_once():
    with pytest.raises(FitlineError, match=r"In the group '\w+'.*smaller learning_rate="):
        fitline.fit_groups(TABLE, "y ~ a", by="g", solver=fitline.GradientDescent(50))


@pytest.mark.parametrize("options", [{}, {"by": "g"}])
@pytest.mark.parametrize("change", ["values", "rows"])
def test_data_that_changes_between_the_passes(options, change, tmp_path, monkeypatch):
    from fitline.fitting import run

    TABLE.write_csv(path := tmp_path / "d.csv")
    changed = TABLE.with_columns(y=-pl.col("y")) if change == "values" else TABLE.filter(g="west")
    summarise = run.summarise

    def then_change(*arguments):
        sample = summarise(*arguments)
        changed.write_csv(path)
        return sample

    TABLE.write_csv(first := tmp_path / "first.csv")
    monkeypatch.setattr(run, "summarise", then_change)
    fit = fitline.fit_groups if options else fitline.fit
    with pytest.raises(FitlineError, match="changed while it was being read"):
        fit([first, path], "y ~ a", se="hc1", **options)


def test_clusters_of_arrays_are_labels_and_may_have_gaps():
    labels = np.array(["3.1", "3.10", "x", None] * 50, object)
    found = fitline.fit_arrays(X, Y, cluster=labels).to_dict()
    assert (found["n_clusters"], found["n_missing"]) == (3, 50)
