"""Two-way clusters against their dense formula."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import dense_fit, in_pieces, panel

import fitline
from fitline import FitlineError


def two_way(data, first, second):
    true = dense_fit(np.column_stack([np.ones(data.height), data["x"], data["d"]]), data["y"])
    a, b = data[first], data[second]
    groups = min(a.n_unique(), b.n_unique())
    meat = true.clustered(a) + true.clustered(b) - true.clustered(a, b)
    return true.covariance(meat) * groups / (groups - 1) * (data.height - 1) / true.df, groups


@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([4, 30]))
def test_two_ways_with_negative_eigenvalues_repaired(seed, pieces, firms):
    data = panel(seed, n=120, firms=firms, years=4)
    model = fitline.fit(in_pieces(data, pieces), "y ~ x + d", cluster=["firm", "year"])
    covariance, groups = two_way(data, "firm", "year")
    values, vectors = np.linalg.eigh(covariance)
    repaired = (vectors * values.clip(0)) @ vectors.T
    known = np.isfinite(model.covariance)
    np.testing.assert_allclose(model.covariance[known], repaired[known], atol=1e-11)
    assert known.all() or values[-1] < 0
    assert any("negative eigenvalues" in note for note in model.notes) == (values[0] < 0)
    assert model.to_dict()["n_clusters"] == groups


def test_one_way_within_the_other_is_the_larger_alone():
    both = fitline.fit(panel(1), "y ~ x + g", cluster=["firm", "state"])
    alone = fitline.fit(panel(1), "y ~ x + g", cluster="state")
    np.testing.assert_allclose(both.covariance, alone.covariance, 1e-10)


def test_arrays_take_a_column_for_each_way():
    data = panel(2)
    model = fitline.fit_arrays(data["x", "d"], data["y"], cluster=data["firm", "site"].to_numpy())
    np.testing.assert_allclose(model.covariance, two_way(data, "firm", "site")[0], 1e-10)


@pytest.mark.parametrize("ways", [["firm", "firm"], ["firm", "year", "site"]])
def test_other_numbers_of_ways_are_refused(ways):
    with pytest.raises(FitlineError, match="two different"):
        fitline.fit(panel(1), "y ~ x", cluster=ways)


def test_groups_say_which_covariances_were_repaired():
    data = panel(5, firms=4, years=3)
    model = fitline.fit_groups(data, "y ~ x + d", by="g", cluster=["firm", "year"])
    (note,) = (note for note in model.to_dict()["notes"] if "negative eigenvalues" in note)
    for key in "abc":
        covariance, _ = two_way(data.filter(data["g"] == key), "firm", "year")
        assert (f"'{key}'" in note) == (np.linalg.eigvalsh(covariance)[0] < 0)
    assert "clustered by firm and year" in " ".join(str(model).split())
