"""What a rolling fit prints, writes and draws."""

import datetime as dt
import io
import json
import tracemalloc

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from truth import mixed_table

import fitline

OPTIONS = {"formula": "y ~ a", "window": 10, "time": "day", "by": "h"}
ARGS = [word for name, value in OPTIONS.items() for word in (f"--{name}", value)]


@pytest.fixture
def series(write, small_blocks):
    """A file of several blocks, in which some windows are collinear."""
    small_blocks(1024)
    table = mixed_table(0, 120)
    table["a"][40:75] = 1.0
    days = [dt.date(2024, 1, 1) + dt.timedelta(k) for k in range(120)]
    return write(pl.DataFrame({"day": days, **table}).write_csv())


def test_json_is_what_python_gives(cli, series, tmp_path):
    found = cli("rolling", series, *ARGS, "--json").json
    assert found == fitline.fit_rolling(series, **OPTIONS).to_dict()
    assert list(found) == ["terms", "windows", "notes"]
    last = found["windows"][-1]
    assert list(last) == ["group", "time", "n", "coefficients", "standard_errors", "r_squared"]
    assert (last["time"], last["n"], list(last["group"])) == ("2024-04-29", 10, ["h"])
    assert [None, None] in [window["coefficients"] for window in found["windows"]]
    assert cli("rolling", series, *ARGS, "-o", tmp_path / "out.json").ok
    assert json.loads((tmp_path / "out.json").read_text()) == found


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.parquet"])
def test_a_file_has_every_window_and_replaces_only_its_own_kind(cli, series, write, name):
    path = series.with_name(name)
    for _ in range(2):
        run = cli("rolling", series, *ARGS, "-o", path)
        assert (run.ok, run.out) == (True, "")
        assert run.err.startswith("No fit for")
    if name.endswith("parquet"):
        found = pl.read_parquet(path)
    else:
        found = pl.read_csv(path, separator="\t" if "tsv" in name else ",", try_parse_dates=True)
    assert_frame_equal(found, fitline.fit_rolling(series, **OPTIONS).table, check_exact=True)
    for other in (series, write("precious", name)):
        before = other.read_bytes()
        assert not cli("rolling", series, *ARGS, "-o", other).ok
        assert other.read_bytes() == before


@pytest.mark.parametrize("format", ["text", "markdown", "latex"])
def test_the_first_and_last_windows_are_printed(cli, series, format):
    out = cli("rolling", series, *ARGS, "--format", format).out
    fit = fitline.fit_rolling(series, **OPTIONS)
    assert out == fit.to_text(format) + "\n"
    assert "in 102 windows of 10 rows" in out
    assert [str(day) in out for day in fit["day"]] == [True] * 5 + [False] * 92 + [True] * 5


def test_csv_has_them_all_from_standard_input_too(cli, series):
    fit = fitline.fit_rolling(series, **OPTIONS)
    out = cli("rolling", "-", *ARGS, "--format", "csv", stdin=series.read_bytes()).out
    for text in (out, fit.to_text("csv")):
        assert_frame_equal(pl.read_csv(io.StringIO(text), try_parse_dates=True), fit.table)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--window", "9", "--se", "hc1"], "takes no --se because"),
        (["--window", "9", "--save", "model.json"], "there is no single model"),
        (["--window", "9", "-o", "out.xlsx"], "not as .xlsx"),
        (["--window", "9", "-o", "out.csv", "--format", "latex"], "either --output or --format"),
        (["--window", "9", "-f", "y ~ b"], "takes one formula"),
        (["--window", "2.5"], "a number of rows, or 'all'"),
        (["--window", "99", "--by", "h", "--json"], "no group has more than"),
    ],
)
def test_refusals(cli, series, more, words):
    assert words in cli("rolling", series, "-f", "y ~ a", *more).err


@pytest.mark.parametrize(
    ("times", "last"),
    [
        ([1.5, 2, 3], 3.0),
        ([2021, 2022, 2023], 2023),
        ([dt.datetime(2024, 1, 1, 9, 30, 0, k) for k in range(3)], "2024-01-01 09:30:00.000002"),
    ],
)
def test_times_come_back_as_they_were(times, last):
    fit = fitline.fit_rolling({"t": times, "x": [1, 2, 4], "y": [1, 3, 2]}, window=3, time="t")
    assert fit["t"].to_list() == times[-1:]
    assert repr(fit.to_dict()["windows"][0]["time"]) == repr(last)
    assert "holds dates" not in " ".join(fit.notes)


def test_names_and_labels_stay_text(cli, write, tmp_path):
    label = "=<b>$\\oops$"
    rows = "".join(f"{label},2024-01-{k + 1:02},{k**2 % 7},{k % 5}\n" for k in range(20))
    path, options = write("^g$,^t$,n,y\n" + rows), {"time": "^t$", "by": "^g$"}
    fit = fitline.fit_rolling(path, "y ~ n", window=5, **options)
    assert fit.columns[:5] == ["^g$", "^t$", "n", "(Intercept)", "n (term)"]
    assert "=&lt;b&gt;" in fit._repr_html_()
    assert "<b>$" not in fit._repr_html_()
    args = ["rolling", path, "-f", "y ~ n", "--window", 5, "--time", "^t$", "--by", "^g$"]
    run = cli(*args, "--format", "csv", "--plots", tmp_path / "plots")
    assert run.out.splitlines()[1].startswith(f"'{label},2024-01-05,5,")
    pictures = sorted(each.name for each in (tmp_path / "plots").iterdir())
    assert pictures == ["rolling_1_intercept.png", "rolling_2_n.png"]
    assert cli(*args, "-o", tmp_path / "out.parquet").ok


def test_the_result_acts_as_its_table(series):
    fit = fitline.fit_rolling(series, **OPTIONS)
    assert_frame_equal(pl.DataFrame(fit), fit.table)
    assert [column.name for column in fit] == fit.columns
    assert "se(a)" in fit
    assert fit.to_pandas().shape == (len(fit), 8)


def test_a_picture_has_the_coefficient_and_its_interval():
    fit = fitline.fit_rolling(mixed_table(1, 40), "y ~ a", window=12)
    (axes,) = fit.plot()["rolling_2_a"].axes
    np.testing.assert_array_equal(axes.lines[0].get_xydata(), fit[["row", "a"]])
    band = axes.collections[0].get_paths()[0].vertices
    value, margin = fit["a"][-1], stats.t.ppf(0.975, 10) * fit["se(a)"][-1]
    assert np.unique(band[band[:, 0] == 40, 1]) == pytest.approx([value - margin, value + margin])


@pytest.mark.parametrize(
    ("days", "labels"),
    [
        (80, ["Feb", "Mar"]),
        (400, ["2020", "Apr", "Jul", "Oct", "2021"]),
        (900, ["2020", "2021", "2022"]),
    ],
)
def test_dates_are_marked_on_the_calendar(days, labels):
    table = mixed_table(1, days) | {"day": np.datetime64("2020-01-01") + np.arange(days)}
    (axes,) = fitline.fit_rolling(table, "y ~ a", window=12, time="day").plot()["rolling_2_a"].axes
    shown = (each for each in axes.get_xticklabels() if each.get_position()[0] > axes.get_xlim()[0])
    assert [each.get_text() for each in shown] == labels


def test_a_picture_is_thinned_and_shows_only_the_first_groups(monkeypatch):
    monkeypatch.setattr("fitline.output.plots.rolling.MOST_POINTS", 10)
    table = mixed_table(2, 400) | {"k": np.arange(400) % 10}
    (axes,) = fitline.fit_rolling(table, "y ~ a", window=5, by="k").plot()["rolling_2_a"].axes
    assert [len(line.get_xdata()) for line in axes.lines] == [9] * 8
    assert "first 8 groups" in axes.figure.get_label()


def test_the_first_wide_bands_do_not_fill_the_picture():
    fit = fitline.fit_rolling(mixed_table(3, 200), "y ~ a", window="all")
    (axes,) = fit.plot()["rolling_2_a"].axes
    low, high = axes.get_ylim()
    assert low < fit["a"].min() < fit["a"].max() < high
    assert high - low < np.ptp(axes.collections[0].get_paths()[0].vertices[:, 1]) / 2


@pytest.mark.parametrize("window", ["20", "all"])
def test_memory_does_not_grow_with_the_rows(cli, write, small_blocks, monkeypatch, window):
    small_blocks(2**15)
    monkeypatch.setattr("fitline.base.threads.MOST_THREADS", 1)
    peaks = []
    for rows in (100, 10_000, 40_000):  # the first is to load the modules
        x, y = np.random.default_rng(rows).random((2, rows))
        path = write(pl.DataFrame({"t": range(rows), "x": x, "y": y}).write_csv())
        tracemalloc.start()
        run = cli("rolling", path, "--time", "t", "--window", window, "-o", path.with_name("o"))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert run.ok
    assert peaks[2] < 1.5 * peaks[1]
