"""Text as people save it gives the clean file's answer, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from truth import assert_same_fit, coefficients

import fitline
from fitline import FitlineError

ROWS = "ann,1.5,10.5\nbo,2.5,20.25\ncy,3.5,30.75\ndée,4.5,41.5\n"
CLEAN = "name,x,y\n" + ROWS
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
BARE = "1.5,10.5\n2.5,20.25\n3.5,30.75\n4.5,41.5\n"


def zipped(text):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("data.csv", text)
    return file.getvalue()


SAME = {
    "old Mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "European, with a title": "Sales, by person;;\n;;\n" + EUROPEAN + "Summe;12;103\n",
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "pipes with padding": CLEAN.replace(",", " | "),
    "aligned, with spaces in cells": CLEAN.replace(",", "   ")
    .replace("ann", "ann b")
    .replace("name", "full name"),
    "R's write.table": '"x" "y"\n"9" 1.5 10.5\n"2" 2.5 20.25\n"3" 3.5 30.75\n"4" 4.5 41.5\n',
    "R's write.csv": '"","x","y"\n"1",1.5,10.5\n"2",2.5,20.25\n"3",3.5,30.75\n"4",4.5,41.5\n',
    "NumPy's header": "# x,y\n1.5,10.5\n2.5,20.25\n3.5,30.75\n4.5,41.5\n",
    "details above": "Exported,2024-01-31\nRows,4\n\n" + CLEAN,
    "two header rows": "who,measured,\n" + CLEAN,
    "units": "name,x,y\n,(m),(kg)\n" + ROWS,
    "summaries and a source": CLEAN + "Total,12,103\nAverage,3,25.75\n\nSource: a survey\n,,\n",
    "a looser total, and a signature": CLEAN + "Total sales,12,103\nPrepared by Bo,,\n",
    "a total in Finnish": CLEAN + "Yhteensä,12,103\n",
    "an unlabelled total": CLEAN + ",12,103\n",
    "a mean and a deviation": CLEAN + "Mean,3,25.75\nSD,1.29,13.4\n",
    "notes after a gap": CLEAN + "\nPrepared by Bo\nAll in kg\n\x1a",
    "a title with a comma": "Sales, by month\nx,y\n" + BARE + "Source: ONS, 2024\n",
    "units after a gap": "x,y\n\ns,m\n" + BARE,
    "many comments": "# a, b\n" * 250 + CLEAN.replace("cy,", "# checked\ncy,"),
    "NumPy's header with spaces": "# x y\n" + BARE.replace(",", " "),
    "psql": " x | y\n---+---\n" + BARE.replace(",", " | ") + "(4 rows)\n",
    "Markdown": "| x | y |\n|---|---|\n"
    + "".join(f"| {row} |\n" for row in BARE.replace(",", "|").split()),
    "zip": zipped(CLEAN),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "gzip of cp1252": gzip.compress(EUROPEAN.encode("cp1252")),
}


@pytest.mark.parametrize("form", SAME)
@pytest.mark.parametrize("formula", [None, "Y ~ X"])
def test_layouts(write, form, formula):
    assert coefficients(fitline.fit(write(SAME[form]), formula)) == pytest.approx([-5.3, 10.35])


def read(write, cells, separator="\t", **options):
    """The numbers that a column is read as: the predictions of the model y = x."""
    text = f"k{separator}x\n" + "".join(f"{k}{separator}{cell}\n" for k, cell in enumerate(cells))
    model = fitline.fit(path := write(text), "I(2 * x) ~ x", **options)
    return model.predict(path, **options).tolist()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200.50", "-$3", "($4.25)", "7"], [1200.5, -3, -4.25, 7]),
        (["1.234,5 €", "−2,5 €", "3-"], [1234.5, -2.5, -3]),
        (["1\u00a0234,5", "12 345,25"], [1234.5, 12345.25]),
        (["1'234.5", "1,23,456.5"], [1234.5, 123456.5]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["12 %", "-0.5%", "0"], [12, -0.5, 0]),
        (["1:45", "2", "0:00:36", "1:30 PM"], [1.75, 2, 0.01, 13.5]),
        (["TRUE", "false", "#DIV/0!", "None"], [1, 0, np.nan, np.nan]),
        (["1970-01-02", "1970-02-01T06:00:00", "1970-01-03 01:00+01:00"], [1, 31.25, 2]),
        (["13/01/1970", "01/02/1970"], [12, 31]),
        (["1/13/70", "1/2/70 6:00 PM"], [12, 1.75]),
        (
            ["Feb-70", "02/1970", "2Jan1970", "1970-Jan-03", "Sunday, January 4, 1970"],
            [31, 31, 1, 2, 3],
        ),
        (["$5", " $ -   ", "#WERT!"], [5, 0, np.nan]),
        (["1 days 01:30:00", "0:01.5"], [25.5, 0.025]),
        (["2 Jan 1970", "February 1, 1970", "Mar 1970", "03-Jan-70"], [1, 31, 59, 2]),
    ],
)
def test_cells(write, cells, values):
    assert read(write, cells) == pytest.approx([2 * v for v in values], nan_ok=True, abs=1e-9)


@pytest.mark.parametrize(
    ("cells", "words", "option", "values"),
    [
        (["01/02/1970", "03/04/1970"], "line 2, column 'x'.*dates=", {"dates": "mdy"}, [1, 62]),
        (["7", "1,234"], "line 3, column 'x'.*decimal=", {"decimal": ","}, [7, 1.234]),
        (["1", "2", "x?"], "line 4, column 'x'.*missing=", {"missing": ["x?"]}, [1, 2, np.nan]),
    ],
)
def test_doubt_names_the_option_that_settles_it(write, cells, words, option, values):
    with pytest.raises(FitlineError, match=words):
        read(write, cells)
    assert read(write, cells, **option) == pytest.approx([2 * v for v in values], nan_ok=True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,y\n1,$2\n2,€3\n", "line 3.*one unit"),
        ("x,y\n1,2%\n2,0.5\n", "line 3.*one unit"),
        ("x;y\n1;2,5\n2;3,5\n3;4.5\n", "line 4.*decimal mark"),
        ("x,y\n2024-01-31,1\n2024-02-31,2\n", "line 3.*not a date"),
        ("x,y\n1,2\n3\n4,5,6\n7,8\n", "line 3: there is 1 cell"),
        ('x,y,t\n1,2,"a\n3,4,"b"\n5,6,c\n', "line 2: a quote"),
        ("2019,2020\n1.5,2.5\n2.5,7.5\n", "header=True or header=False"),
        ("x\ty\n1\t1.234\n2\t987\n", "line 2.*decimal="),
        ("x,y\n1,1.200 €\n2,950 €\n", "line 2.*decimal="),
        ("x,y\n15/01/65,1\n15/01/75,2\n", "line 2.*century"),
        ("x,y\n1,3,5\n2,5,5\n3,7,4\n", "line 2: there are 3 cells"),
        ("k,x,y\na,1,2\nb,2,5\nSubtotal,3,7\nc,4,4\n", "Remove the subtotals"),
        ("x,y\n<1,<1\n3.5,2\n<1,3\n", "line 2.*not a number"),
        ("g,y\nAa,1\naa,2\naa,3\n", "both 'Aa' and 'aa'.*factor"),
        ("", "is empty"),
        (b"\x89PNG\r\n" + bytes(range(256)) + bytes(900), "not a text table|encoding|damaged"),
    ],
)
def test_refusals(write, text, words):
    with pytest.raises(FitlineError, match=words):
        fitline.fit(write(text))


def test_a_line_past_the_limit_is_refused(write, monkeypatch, small_blocks):
    small_blocks(1000)
    monkeypatch.setattr("fitline.base.limits.LINE_BYTES", 5000)
    with pytest.raises(FitlineError, match=r"line 402: .* limit"):
        fitline.fit(write("x,y\n" + "1,2\n" * 400 + "3" * 20_000))


@pytest.mark.parametrize(
    "firms", ["Total Shell Shell Total", "Shell Shell Total Total", "#1:a #2:b #3:c #4:d"]
)
def test_a_firm_named_total_is_data(write, firms):
    text = "firm,x,y\n" + "".join(f"{firm},{k},{k * k}\n" for k, firm in enumerate(firms.split()))
    assert fitline.fit(write(text), "y ~ x").to_dict()["n"] == 4


def test_only_used_columns_drop_rows_and_identifiers_are_left_out(write):
    path = write("id,a,b,y\nk1,1,,2\nk2,,1,3\nk3,3,,5\nk4,4,2,\nk5,5,3,9\n")
    notes = fitline.fit(path, "y ~ . - b").to_dict()["notes"]
    assert "Left out 'id'" in notes[0]
    assert notes[1] == "Dropped 2 rows with gaps: 1 in 'a', 1 in 'y'."


def test_typing_variants_of_a_level_are_one_level(write):
    path = write("g,y\nnorth,1\nnorth,2\n NORTH.,3\nsouth,5\nNo,1\nno,2\nno,1\n")
    assert list(fitline.fit(path, "y ~ 0 + g").coefficients) == [
        "g[no]",
        "g[north]",
        "g[south]",
    ]
    assert len(fitline.fit(path, "y ~ factor(g)").coefficients) == 5


def test_later_data_is_read_as_the_fit_settled(write):
    model = fitline.fit(write("d;x;y\n13/01/1970;1,5;12\n01/02/1970;1,5;31\n02/02/1970;2,5;1032\n"))
    assert model.predict(write("d;x\n03/04/1970;1.234\n")) == pytest.approx([92 + 1232.5e3])


@pytest.mark.parametrize(
    ("early", "late", "value"),
    [
        ("a;1;2", "Zürich;2,5;7", 2.5),
        ("a;1,5;2", "b;1.234;7", 1234),
        ("a;01/02/1970;2", "b;13/02/1970;7", 43),
    ],
)
def test_what_shows_only_late_in_a_file(write, small_blocks, early, late, value):
    small_blocks(2000)
    path = write(("t;x;y\n" + f"{early}\n" * 3000 + late).encode("cp1252"))
    model = fitline.fit(path, "y ~ x + t")
    assert model._fit.sample.range("x")[1] == value
    assert model._fit.design.levels["t"] == ["a", late.split(";")[0]]


notes = st.text('ab,;"\n\r é', max_size=8)


@given(
    st.lists(notes, min_size=1, max_size=6),
    st.integers(200, 3000),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_where_blocks_are_cut_changes_nothing(write, small_blocks, texts, size, separator, ending):
    random = np.random.default_rng(size)
    data = {
        "x": random.normal(size=300),
        "g": np.sort(random.choice(["u", "v", "w"], 300))[::-1],
        "y": random.normal(size=300),
    }
    file = io.StringIO()
    rows = [[texts[k % len(texts)], *row] for k, row in enumerate(zip(*data.values(), strict=True))]
    csv.writer(
        file, delimiter=separator, lineterminator=ending, quoting=csv.QUOTE_NONNUMERIC
    ).writerows([["note", *data], *rows])
    small_blocks(size)
    assert_same_fit(
        fitline.fit(write(file.getvalue()), "y ~ x + g"), fitline.fit(data, "y ~ x + g")
    )
    broken = file.getvalue() + separator.join(["z", "oops", "u", "1"])
    with pytest.raises(FitlineError, match=f"line {len(broken.splitlines())}, column 'x'"):
        fitline.fit(write(broken), "y ~ x + g")


@pytest.mark.parametrize(
    ("fitted", "later", "words"),
    [
        ("x,y\n1000,1\n2000,2\n", "x;y\n1.500;1\n", "decimal="),
        ("x,y\n1.5,1\n2.5,2\n", "x;y\n1,125;1\n", "decimal="),
        ("x;y\n1,5;1\n2,5;2\n", 'x,y\n"1,125",1\n', "decimal="),
        ("x;y\n1,5;1\n2,5;2\n", "x,y\n1.125,1\n", "decimal="),
        ("x,y\n10%,1\n20%,2\n", "x,y\n0.1,1\n", "no % sign"),
        ("x,y\n$1,1\n$2,2\n", "x,y\n€1,1\n", "is in '€'"),
        ("1,1,11\n2,1,21\n3,2,32\n", "1,1,5,11\n", "cannot be matched"),
    ],
)
def test_later_data_that_may_mean_something_else(write, fitted, later, words):
    model = fitline.fit(write(fitted))
    for use in (model.predict, model.update):
        with pytest.raises(FitlineError, match=words):
            use(write(later))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("q,x\ngood,1\naverage,2\n", [1, 2]),
        ('x\n1\n""\n', [1, np.nan]),
        ("x,z\n1,10\n,\n", [1, np.nan]),
        ("id,x\nNote A,1\n\nNote B,\n", [1, np.nan]),
        ("# c\nx\n1,5\n\n2,5\n", [1.5, np.nan, 2.5]),
        ("NA\n2\n", [np.nan, 2]),
    ],
)
def test_no_row_is_lost_in_prediction(write, text, expected):
    model = fitline.fit({"x": [0, 1], "y": [0, 1]})
    assert model.predict(write(text)) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("last", "n"), [("Total Recall,3,4", 301), ("All,44850,600", 300), ("Mean,149.5,2", 300)]
)
def test_the_last_row_of_a_long_table(write, last, n):
    text = "name,x,y\n" + "".join(f"n{k},{k},2\n" for k in range(300)) + last
    assert fitline.fit(write(text)).to_dict()["n"] == n


def test_a_last_level_after_a_gap_is_not_a_footnote(write):
    model = fitline.fit({"g": ["oslo", "rome"] * 2, "y": [1, 2] * 2})
    assert list(model.predict(write("g,id\noslo,a\n\nrome,\n"))) == [1, 2]


def test_rare_levels_and_small_files_are_not_identifiers(write):
    files = [
        write("g,y\nNone,2\nBasic,4\n", "a.csv"),
        write("g,y\nNone,2\nBasic,4\nNone,2\n", "b.csv"),
    ]
    for data in (files, files[1]):
        assert fitline.fit(data).coefficients == {"(Intercept)": 4, "g[None]": -2}
