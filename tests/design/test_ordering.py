import numpy as np
import polars as pl
import pytest

from fitline.base import limits
from fitline.base.errors import FitlineError
from fitline.design.binding import bind
from fitline.design.ordering import in_time_order
from fitline.fitting.spec import Spec
from fitline.sources.batch import Readers


def bound(data, formula="y ~ x", **options):
    spec = Spec.of(formulas=[formula], time="t", **options)
    return bind(data, spec.sides, spec.extras, spec.reading, spec.rereads)[0]


def usable_rows(binding):
    partitions = in_time_order(binding).partitions(binding.recipe.meanings, Readers.THREADS)
    return [binding.recipe.usable(batch) for partition in partitions for batch in partition()]


def series(times, **more):
    return pl.DataFrame({"t": times, "x": range(len(times)), "y": [1.0] * len(times), **more})


def test_rows_in_order_are_streamed_whatever_their_number(monkeypatch):
    monkeypatch.setattr(limits, "SORTED_CELLS", 1)
    tables = [series([5, 1, None], g=["a", "b", "a"]), series([2, 6, 1], g=["b", "a", "c"])]
    binding = bound(tables, by="g")
    assert in_time_order(binding) is binding.source


@pytest.mark.parametrize("given", [list, iter])
def test_other_rows_are_sorted_with_their_labels(given):
    times = np.random.default_rng(0).permutation(300)
    whole = series(times, g=[f"level {time % 7}" for time in times])
    (rows,) = usable_rows(bound(given(list(whole.iter_slices(110))), "y ~ x + g"))
    assert rows.columns["x"].tolist() == np.argsort(times).tolist()
    labels = rows.labels("g")
    assert [labels.levels[k] for k in labels.codes] == [f"level {t % 7}" for t in range(300)]


def test_sorted_rows_know_their_files_and_lines(tmp_path):
    (tmp_path / "a.csv").write_text("t,x,y\n2024-01-03,1,1\n,2,2\n2024-01-01,3,3\n")
    (tmp_path / "b.csv").write_text("t,x,y\n2024-01-02,4,4\n")
    (rows,) = usable_rows(bound([tmp_path / "a.csv", tmp_path / "b.csv"]))
    places = [rows.locator.place(rows.locate(k))[-13:] for k in range(rows.height)]
    assert places == ["a.csv, line 4", "b.csv, line 2", "a.csv, line 2"]
    assert rows.dropped().missing == 1


def test_a_repeated_time_is_refused_unless_its_row_is_not_used():
    with pytest.raises(FitlineError, match="index 0, column 't': an earlier") as caught:
        in_time_order(bound([series([1, 2]), series([2, 3])]))
    assert "--cluster" in caught.value.for_command
    assert "--by" in caught.value.for_command
    with pytest.raises(FitlineError, match="index 2"):
        in_time_order(bound(series([1, 1, 1], g=["a", "b", "a"]), by="g"))
    (rows,) = usable_rows(bound(series([1, 2, 2], y=[1.0, None, 3.0])))
    assert rows.columns["x"].tolist() == [0, 2]


@pytest.mark.parametrize("cells", [4, 400])
def test_a_clustered_panel_is_told_to_leave_out_its_time(monkeypatch, cells):
    monkeypatch.setattr(limits, "SORTED_CELLS", cells)
    with pytest.raises(FitlineError) as caught:
        in_time_order(bound(series([1, 2, 1, 2], g=list("aabb")), cluster="g"))
    assert "Leave out --time" in caught.value.for_command
    assert "--by" not in caught.value.for_command


def test_too_many_rows_to_sort_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "SORTED_CELLS", 9)
    with pytest.raises(FitlineError, match=r"index 2, .* out of order, and at most 3 such rows"):
        in_time_order(bound(series([1, 3, 2, 4])))


def test_the_time_is_not_text_and_no_dot_stands_for_it():
    assert bound(series([1, 2, 3]), "y ~ .").recipe.formula.predictors == ["x"]
    with pytest.raises(FitlineError, match="numbers or dates"):
        bound(series(["early", "late"]))


@pytest.mark.parametrize(
    "periods",
    [
        ["1991Q1", "1990Q4", "1990Q2"],
        ["1991-Q1", "1990 Q4", "1990q2"],
        ["1991M01", "1990M10", "1990M04"],
        ["1991m1", "1990m10", "1990m4"],
    ],
)
@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, "file"])
def test_periods_are_ordered_by_their_first_days(periods, kind, write):
    table = series([*periods, None])
    data = write(table.write_csv()) if kind == "file" else table.cast({"t": kind})
    (rows,) = usable_rows(bound(data))
    days = rows.columns["t"].astype(int).astype("M8[D]").astype(str)
    assert days.tolist() == ["1990-04-01", "1990-10-01", "1991-01-01"]


def test_other_periods_are_told_how_to_be_written():
    with pytest.raises(FitlineError, match="a quarter as 1990Q1"):
        bound(series([f"1990W{week:02}" for week in range(1, 53)]))
