"""Folders: which files count, and the keys in their names."""

import datetime as dt
import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from truth import assert_same_fit

import fitline
from fitline import FitlineError

TABLE = "x,y\n1,2\n2,4\n3,7\n4,8\n"


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(*names, text=TABLE):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def rows(data="lake", formula="y ~ x"):
    return fitline.fit(data, formula).to_dict()["n"]


def lake(key, values, suffix="csv"):
    """A folder for each value, and the same rows as one frame with the key's position."""
    random, parts = np.random.default_rng(0), []
    for k, value in enumerate(values):
        parts.append(pd.DataFrame({"x": random.normal(size=5), "y": random.normal(k, size=5)}))
        (folder := Path(f"lake/{key}={value}")).mkdir(parents=True)
        writer = getattr(parts[-1], "to_excel" if suffix == "xlsx" else f"to_{suffix}")
        writer(folder / f"part.{suffix}", index=False)
    return pd.concat(parts, ignore_index=True)


def test_links_are_followed_and_each_file_counts_once():
    put("lake/2023/a.csv", "elsewhere/a.csv", "single.csv", "beside.csv")
    links = {"2024": "../elsewhere", "again": "2024", "1st": "2023", "b.csv": "../single.csv"}
    links |= {"c.csv": "2023/a.csv", "2023/up": "..", "2023/out": "../..", "2024/back": "../lake"}
    for name, target in links.items():
        Path(f"lake/{name}").symlink_to(target)
    os.link("lake/2023/a.csv", "lake/hard.csv")
    assert rows() == 12


def test_one_file_under_two_names_is_refused():
    put("lake/k=1/a.csv", "lake/k=2/b.csv")
    os.link("lake/k=1/a.csv", "b.csv")
    with pytest.raises(FitlineError, match="given twice"):
        rows(["lake", "b.csv"])
    Path("lake/current").symlink_to("k=2")
    assert rows(formula="y ~ k") == 8
    Path("lake/k=3").symlink_to("k=2")
    with pytest.raises(FitlineError, match="same data under different keys"):
        rows()


@pytest.mark.parametrize("name", ["b.csv", "b.csv.gz", "2024", "rate=0.5"])
@pytest.mark.parametrize("loop", [False, True])
def test_a_broken_link_is_an_error(name, loop):
    put("lake/a.csv")
    Path("lake/plot.png").symlink_to("gone")
    assert rows() == 4
    Path(f"lake/{name}").symlink_to(name if loop else "gone")
    with pytest.raises(FitlineError, match=f"{name} is a broken link"):
        rows()


def test_an_unreadable_folder_is_an_error(monkeypatch):
    put("lake/a.csv", "lake/locked/a.csv")
    listed = Path.iterdir

    def iterdir(path):  # permissions do not bind the superuser
        if path.name == "locked":
            raise PermissionError(13, "Permission denied")
        return listed(path)

    monkeypatch.setattr(Path, "iterdir", iterdir)
    with pytest.raises(FitlineError, match=r"lake.locked: Permission denied"):
        rows()


def test_parts_need_no_suffix():
    put("lake/a.csv", "lake/part-00000", "lake/000000_0", "lake/_k=1/data", "lake/license/2")
    put("lake/_SUCCESS", "lake/part-00001", text="")
    put("lake/.part-00000.crc", "lake/README.txt", "lake/_temporary/0/part-00002.csv")
    Path("lake/000001_0.gz").write_bytes(gzip.compress(TABLE.encode()))
    pl.read_csv("lake/a.csv").write_parquet("lake/table")
    assert rows() == 28
    put("lake/part-00003.orc")
    with pytest.raises(FitlineError, match=r"part-00003\.orc is a part of the table"):
        rows()


def test_what_is_passed_over_is_named():
    put("lake/a.csv", "lake/a.csv.bak", "lake/_b.csv", "lake/Makefile", "lake/.hidden.csv")
    found = fitline.fit("lake", "y ~ x").to_dict()
    assert found["n"] == 4
    assert "Passed over 'Makefile', '_b.csv', 'a.csv.bak':" in " ".join(found["notes"])


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_keys_are_columns_before_those_of_the_files(suffix):
    table = lake("year", [2022, 2023, 2024], suffix)
    table.insert(0, "year", np.repeat([2022, 2023, 2024], 5))
    for formula, options in [(None, {}), ("y ~ factor(year)", {}), ("y ~ x", {"cluster": "year"})]:
        found, truth = (fitline.fit(data, formula, **options) for data in ("lake", table))
        assert_same_fit(found, truth, 1e-9)
    groups = fitline.fit_groups("lake", "y ~ x", by="Year")
    assert_same_fit(groups[2023], fitline.fit(table[5:10], "y ~ x"), 1e-9)


@pytest.mark.parametrize(
    ("names", "values"),
    [
        (["New%20York", "S%C3%A3o%2FPaulo"], ["New York", "São/Paulo"]),
        (["1", "2", "3", "a7"], ["k1", "k2", "k3", "ka7"]),
        (["1", "2.5", "4"], [1, 2.5, 4]),
        (["2024-01-01", "2024-03-01"], [dt.date(2024, 1, 1), dt.date(2024, 3, 1)]),
        (["__HIVE_DEFAULT_PARTITION__", "a", "b"], [None, "a", "b"]),
        (["", "1", "2", "__HIVE_DEFAULT_PARTITION__"], [None, 1, 2, None]),
        ([f"s{k}" for k in range(110)], [f"s{k}" for k in range(110)]),
    ],
)
def test_a_key_is_judged_by_all_its_values(names, values):
    table = lake("key", names)
    table.insert(0, "key", [value for value in values for _ in range(5)])
    found, truth = fitline.fit("lake"), fitline.fit(table)
    assert list(found.coefficients.values()) == approx(list(truth.coefficients.values()))
    assert found.to_dict()["n_missing"] == 5 * values.count(None)


def test_keys_in_predict_score_and_update(cli):
    table = lake("city", ["New%20York", "Oslo"])
    model, means = fitline.fit("lake", "y ~ city"), [table.y[:5].mean(), table.y[5:].mean()]
    model.save("model.json")
    found = cli("predict", "model.json", "lake", "--keep", "city", "--json").json
    assert found["city"] == ["New York"] * 5 + ["Oslo"] * 5
    assert found["prediction"] == approx(np.repeat(means, 5))
    assert model.score("lake")["n"] == 10
    assert model.update("lake").coefficients == approx(model.coefficients)


def test_a_column_within_the_file_wins():
    put("lake/k=1/a.csv", "lake/k=3/a.csv", text="y\n1\n1\n")
    put("lake/k=2/a.csv", text="K,y\n9,5\n9,5\n")
    slope = np.polyfit([1, 3, 9], [1, 1, 5], 1)[0]
    assert fitline.fit("lake", "y ~ k").coefficients["k"] == approx(slope)


def test_a_dot_leaves_out_keys_that_are_constant_partial_or_above_the_folder():
    put("run=1/lake/v=1/k=1/a.csv", "run=1/lake/v=1/k=2/a.csv", "run=1/lake/v=1/z.csv")
    assert list(fitline.fit("run=1/lake").coefficients) == ["(Intercept)", "x"]
    with pytest.raises(FitlineError, match="no column 'run'"):
        rows("run=1/lake", "y ~ run")
    with pytest.raises(FitlineError, match=r"no column 'k' in .*z\.csv"):
        rows("run=1/lake", "y ~ k")


def test_keys_do_not_depend_on_how_the_files_are_written():
    put("lake/k=0.125/a.csv", text="1,5;2,5\n\n;\n2,5;3,5\n")
    put("lake/k=1.125/a.csv", text="1,5;4,5\n2,5;5,5\n")
    model = fitline.fit("lake")
    assert model.coefficients == approx({"(Intercept)": 0.75, "k": 2, "x": 1})
    assert model.to_dict()["n_missing"] == 0
