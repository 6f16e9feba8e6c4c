"""Numbers do not become categories in silence, and their units never mix."""

import contextlib
import datetime as dt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline
from fitline import FitlineError


def text(cells, separator=","):
    quoted = ('"' + cell.replace('"', '""') + '"' for cell in cells)
    rows = (f"{cell}{separator}{k * k + 0.5}\n" for k, cell in enumerate(quoted))
    return f"x{separator}y\n" + "".join(rows)


def values(path, **options):
    return fitline.fit(path, "I(2 * x) ~ x", **options).predict(path, **options) / 2


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1248 CC", "998 cc", "1,500 CC", "NA", "1200"], [1248, 998, 1500, np.nan, 1200]),
        (["12kg", "7.5kg", "-1kg"], [12, 7.5, -1]),
        (["23.4 kmpl", "17 kmpl"], [23.4, 17]),
        (["1 year", "2 years", "10 Years"], [1, 2, 10]),
        (["85 m2", "120.5 m2"], [85, 120.5]),
        (["900 sq. ft.", "1,200 sq. ft."], [900, 1200]),
        (["-3.5 °C", "12°C"], [-3.5, 12]),
        (["300 K", "273.15 K"], [300, 273.15]),
        (["1.8m", "1.65m", "0"], [1.8, 1.65, 0]),
        (["1.5", "***", "*", "2"], [1.5, np.nan, np.nan, 2]),
        (["08:30", "09:15:36", "17:00"], [8.5, 9.26, 17]),
    ],
)
def test_numbers_with_one_unit(write, cells, expected):
    assert values(write(text(cells))) == pytest.approx(expected, nan_ok=True)


def test_a_unit_word_after_a_decimal_comma(write):
    assert values(write("x;y\n1,5 kg;1\n1.200,25 kg;2\n")) == pytest.approx([1.5, 1200.25])


LOOK_NUMERIC = [
    ["29.65K", "1.1M", "310K", "2.45M"],
    ["29.65K", "41K", "310.5K"],
    ["500", "1.2K", "3M"],
    ["$1.2M", "$800K", "$3M"],
    ["5 kg", "700 g", "2 kg", "250 g"],
    ["23.4 kmpl", "17 kmpl", "26.6 km/kg", "19 kmpl"] * 5,
    ["1.2 million", "3 million", "500000"],
    ["5 mW", "7 MW", "9 mW"],
    ["1h 30m", "2h 5m", "45m", "50m"],
    ["58:10", "59:30", "1:01:05"],
    ["1", "1,2", "2", "3", "2,3"],
]


@pytest.mark.parametrize("cells", LOOK_NUMERIC)
@pytest.mark.parametrize("formula", ["y ~ x", None])
def test_what_looks_numeric_is_refused(write, cells, formula):
    path = write(text(cells))
    with pytest.raises(FitlineError, match=r"column 'x'.*factor\(\)"):
        fitline.fit(path, formula)
    assert len(fitline.fit(path, "y ~ factor(x)").coefficients) == len(set(cells))


@pytest.mark.parametrize(
    "cells",
    [
        [f"{k}-{k + 15}" for k in range(100, 130)],
        [f"{2000 + k // 4}Q{k % 4 + 1}" for k in range(30)],
        [f"{k}th Jan 2020" for k in range(4, 20)],
        [f"{k // 12}'{k % 12}\"" for k in range(60, 80)],
    ],
)
def test_many_levels_that_differ_only_in_digits_are_refused(write, cells):
    with pytest.raises(FitlineError, match=r"column 'x'.*factor\(\)"):
        fitline.fit(write(text(cells * 2)))


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"],
        ["4th", "5th", "6th"],
        ["18-24", "25-34", "35-44", "65+"],
        [f"{k}-{k + 4}" for k in range(0, 100, 5)],
        ["4WD", "FWD", "2WD"],
        ["4WD", "2WD"],
        ["3 Series", "5 Series", "7 Series"],
        ["1A", "2B", "1B", "12A"],
        ["1980s", "1990s", "2000s"],
        ["3G", "4G", "5G"],
        ["1 - Poor", "2 - Fair", "3 - Good"],
        ["1 low", "2 mid", "3 high"],
        ["5 mg", "10 mg", "placebo"],
        ["1 year", "2 years", "10+ years", "< 1 year"],
        ["2024Q1", "2024Q2", "2024Q3"],
        ["*", "**", "***"],
        ["<=50K", ">50K"],
        ["1Story", "2Story", "1.5Fin", "2.5Fin", "1.5Unf", "SLvl"],
        ["10am", "11am", "9am"],
        ["2am", "10am", "12 PM", "6pm"],
    ],
)
def test_ordinary_categories(write, cells):
    assert len(fitline.fit(write(text(cells * 2))).coefficients) == len(cells)


@pytest.mark.parametrize(
    "spell",
    [
        lambda k: f"{k * 7919:x}-{k * 104729:x}",
        lambda k: f"555-{1000 + k}",
        lambda k: f"{k + 1} {('Main', 'Elm', 'Oak')[k % 3]} St",
        lambda k: f"10.0.{k}.1",
        lambda k: f"{1000 + 37 * k}{'ABCDEFGHJKLM'[k % 12]}X",
    ],
)
def test_a_dot_passes_over_an_identifier(write, spell):
    rows = "".join(f"{spell(k)},{k},{k * k}\n" for k in range(40))
    assert fitline.fit(write("id,x,y\n" + rows)).formula == "y ~ x"


def test_a_later_file_keeps_the_unit(write):
    model = fitline.fit(write("x,y\n1 kg,2\n2 kg,4\n"))
    for cell in ("3", "3kg", "3 KG"):
        assert model.predict({"x": [cell]}) == pytest.approx([6])
    with pytest.raises(FitlineError, match=r"'kg'.*'lb'"):
        model.predict({"x": ["3 lb"]})


@pytest.mark.parametrize(
    "parts",
    [("7", "$7", "€7"), ("7", "58:10", "1:01:05"), ("1:01:05", "1:01:05", "58:10")],
)
def test_units_agree_across_files_and_blocks(write, small_blocks, parts):
    files = [write(text([cell] * 3), f"{k}.csv") for k, cell in enumerate(parts)]
    with pytest.raises(FitlineError, match="'x'"):
        fitline.fit(files)
    with pytest.raises(FitlineError, match="'x'"):
        fitline.fit(files[0]).update(files[1]).update(files[2])
    small_blocks(2000)
    cells = [parts[0]] * 1500 + [parts[1]] + [parts[0]] * 1500
    assert fitline.fit(write(text(cells))).to_dict()["n"] == 3001
    with pytest.raises(FitlineError, match="'x'"):
        fitline.fit(write(text([*cells, parts[2]])))


def test_typed_durations_match_only_times_that_are_in_hours(write):
    model = fitline.fit({"x": [dt.timedelta(hours=1), dt.timedelta(hours=2)], "y": [1, 2]})
    assert model.predict({"x": ["0:30:00"]}) == pytest.approx([0.5])
    with pytest.raises(FitlineError, match="two parts"):
        model.predict({"x": ["30:00"]})


@pytest.mark.parametrize(
    ("fitted", "later", "value"),
    [
        ("x;y\n1,5;1,5\n2,5;2,5\n", "x;k\n1,125;a\n", 1.125),
        ("x;y\n1,5;1,5\n2,5;2,5\n", "x\tk\n1,125\ta\n", 1.125),
        ("x;y\n1.5;1.5\n2.5;2.5\n", "x;k\n1.125;a\n", 1.125),
        ("x\ty\n1,5\t1,5\n2,5\t2,5\n", "x\tk\n1.125\ta\n", 1125),
        ("x,y\n1.5,1.5\n2.5,2.5\n", "x\tk\n1,125\ta\n", 1125),
    ],
)
def test_the_models_decimal_mark_settles_a_doubt(write, fitted, later, value):
    assert fitline.fit(write(fitted)).predict(write(later)) == pytest.approx([value])


PIECES = [
    *"0159 .,:-+/()%$€eKm'*<²",
    "00",
    "12",
    "999",
    "2020-01-",
    " days ",
    "T",
    "kg",
    "Jan",
    "Z",
]
cells = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)


@settings(max_examples=150)
@given(st.lists(cells, min_size=1, max_size=5), st.sampled_from(["y ~ x", "y ~ factor(x)", None]))
def test_any_cells_give_a_fit_or_a_message(column, formula):
    data = {"x": column, "y": range(len(column))}
    with contextlib.suppress(FitlineError):
        fitline.fit(data, formula).predict(data)
