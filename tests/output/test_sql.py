"""The exported expression gives what `predict` gives, on each engine."""

import datetime as dt
import os
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest
from numpy.testing import assert_allclose

import fitline
from fitline import FitlineError

ODD = 'it\'s "odd" `x`; -- %s'
LEVELS = ["O'Neil", 'say "hi"', "back\\slash", "'); DROP TABLE t; --", "Zürich", "a\x1bb"]
TYPES = {pl.Float64: "DOUBLE PRECISION", pl.Int64: "BIGINT", pl.String: "TEXT"}
TYPES |= {pl.Boolean: "BOOLEAN", pl.Date: "DATE", pl.Datetime: "TIMESTAMP"}


def table(seed, n=400):
    random, start = np.random.default_rng(seed), dt.datetime(1969, 6, 1)
    times = [start + dt.timedelta(minutes=30 * int(k)) for k in random.integers(0, 40_000, n)]
    return pl.DataFrame(
        {
            "x": random.uniform(1, 5 + seed, n),
            "k": random.integers(1, 5, n),
            "big": 1e9 + random.normal(size=n),
            ODD: random.choice(LEVELS, n),
            "g": random.choice(["north", "south"], n),
            "h": random.choice(["north", "south"], n),
            "zip": random.choice(["02134", "2134"], n),
            "flag": random.random(n) < 0.5,
            "at": times,
            "day": [time.date() for time in times],
            "y": random.uniform(1, 2, n),
        }
    )


def new_rows():
    rows = table(1, 60).with_row_index("row")
    gaps = [pl.when(pl.col("row") != k).then(rows[name]) for k, name in enumerate(rows.columns)]
    rows = rows.with_columns(gaps[1:]).drop("row")
    rows[20, ODD], rows[21, "k"], rows[22, "g"] = "never seen", 9, " NORTH"
    return rows


@pytest.fixture(scope="module")
def postgres():
    found = [shutil.which("initdb"), *map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not (initdb := next(filter(None, found), None)):
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)

        def call(name, *arguments):
            command = [Path(initdb).with_name(name), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        call("pg_ctl", "-o", f"-k {folder} -h ''", "-l", f"{folder}/log", "start")
        try:
            yield f"host={folder} user=test dbname=postgres"
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def by_sql(request):
    dialect = request.param
    if dialect == "postgres":
        database = psycopg.connect(request.getfixturevalue("postgres"))
    else:
        database = {"sqlite": sqlite3, "duckdb": duckdb}[dialect].connect(":memory:")

    def predict(model, rows, **options):
        rows = rows.with_row_index("id").cast({"id": pl.Int64})
        names = [name.replace('"', '""') for name in rows.columns]
        kinds = [TYPES[kind.base_type()] for kind in rows.dtypes]
        columns = ", ".join(f'"{name}" {kind}' for name, kind in zip(names, kinds, strict=True))
        database.execute(f"CREATE TEMP TABLE t ({columns})")
        if dialect == "sqlite":
            rows = rows.with_columns(pl.col(pl.Date, pl.Datetime).cast(pl.String))
        marks = ", ".join(["%s" if dialect == "postgres" else "?"] * rows.width)
        for row in rows.rows():
            database.execute(f"INSERT INTO t VALUES ({marks})", row)
        query = f"SELECT {model.to_sql(dialect, **options)} FROM t ORDER BY id"
        return np.array(database.execute(query).fetchall(), float).ravel()

    yield predict
    database.close()


QUOTED = "`" + ODD.replace("`", "\\`") + "`"


@pytest.mark.parametrize(
    "formula",
    [
        f"y ~ x * {QUOTED} + g:{QUOTED} + flag + factor(zip)",
        "y ~ 0 + factor(k) + I(k/3) + I(-x^-2) + I(k - -x) + offset(x/k)",
        "y ~ log(x) + log2(k) + log10(x + k) + log1p(x):g + exp(x/9) + sqrt(abs(x - 2)) + sin(x)",
        "y ~ ns(x, 4) * g + scale(big) + poly(k, 2) + cos(x * pi)",
        "y ~ at + year(day) + factor(quarter(at)) + month(day) + factor(weekday(at)) + hour(at)",
        'y ~ I(x > 2 & !flag | g == "north") + x:I(day >= "1970-03-01") + I(k * (g != h))',
        'y ~ I(flag * x) + I(flag == TRUE) + I(zip == "02134") + I(2 * x) + x + big',
        "y ~ 1",
    ],
)
def test_it_equals_predict(by_sql, formula):
    model, rows = fitline.fit(table(0), formula), new_rows()
    assert_allclose(by_sql(model, rows), model.predict(rows, unseen="gap"), rtol=1e-10)


def test_groups_in_original_units(by_sql):
    model, rows = fitline.fit_groups(table(0), "log(y) ~ x + g", by=ODD), new_rows()
    expected = model.predict(rows, unseen="gap", original_units=True)
    assert 0 < np.isnan(expected).sum() < 10
    assert_allclose(by_sql(model, rows, original_units=True), expected, rtol=1e-12)


def test_more_terms_than_an_engine_can_nest(by_sql):
    data = pl.DataFrame(np.random.default_rng(0).normal(size=(1_300, 47)))
    model, rows = fitline.fit(data, "column_0 ~ .^2"), data[:2]
    assert len(model.terms) > 1_000
    assert_allclose(by_sql(model, rows), model.predict(rows), rtol=1e-9)


def test_the_command(cli, tmp_path):
    (model := fitline.fit(table(0), f"y ~ {QUOTED}")).save(tmp_path / "m")
    printed = cli("export", tmp_path / "m", "--dialect", "sqlite").out
    assert printed == model.to_sql("sqlite") + "\n"
    assert "\x1b" not in printed
    with pytest.raises(FitlineError, match="'duckdb'"):
        model.to_sql("oracle")
