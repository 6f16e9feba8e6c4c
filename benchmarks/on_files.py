"""Whole commands on files, each in a new process: imports and reading are timed too."""

import gzip
import shutil
import time
from pathlib import Path

import numpy as np
import polars as pl
from data import FOLDER, csv_file, data_file, frame, parquet_file, with_category
from harness import FITLINE, Timing, benchmark, command, compare, fit_command, script, within

import fitline

READ = """
import sys, pandas as pd
def read(name):
    kind = {"parquet": pd.read_parquet, "xlsx": pd.read_excel}.get(name.split(".")[-1], pd.read_csv)
    return kind(name)
"""
PANDAS = (
    READ
    + """
from sklearn.linear_model import LinearRegression
d = pd.concat(map(read, sys.argv[1:])) if len(sys.argv) > 2 else read(sys.argv[1])
m = LinearRegression().fit(d.drop(columns="y"), d["y"])
print([float(m.intercept_), *m.coef_.tolist()])
"""
)
POLARS_DS = """
import sys, polars as pl, polars_ds as pds
d = (pl.scan_parquet if sys.argv[1].endswith("parquet") else pl.scan_csv)(sys.argv[1])
names = sys.argv[2:] or d.collect_schema().names()[:-1]
*slopes, intercept = d.select(pds.lin_reg(*names, target="y", add_bias=True)).collect().item()
print([intercept, *slopes])
"""
READ_ALONE = "import sys, polars; polars.read_csv(sys.argv[1]); print([])"
STATSMODELS = """
import sys, pandas as pd, statsmodels.api as sm
d = pd.read_csv(sys.argv[1], header=None)
m = sm.OLS(d[1], sm.add_constant(d[0])).fit()
m.summary().as_text()
print(m.params.tolist())
"""
PREDICT = (
    READ
    + """
import json, numpy as np
from sklearn.linear_model import LinearRegression
m, b = LinearRegression(), list(json.load(open(sys.argv[1]))["coefficients"].values())
m.intercept_, m.coef_ = b[0], np.array(b[1:])
x = read(sys.argv[2]).drop(columns="y").to_numpy()
pd.DataFrame({"prediction": m.predict(x)}).to_csv(sys.argv[3], index=False)
print([])
"""
)


@benchmark
def large_files():
    for path, target in (csv_file(10_000_000), 1.15), (parquet_file(10_000_000), 1.5):
        timing, theirs = fit_command(path), script(POLARS_DS, path)
        compare(path.name, timing, "polars-ds", theirs, target)
        compare(path.name, timing, "pandas + scikit-learn", script(PANDAS, path), 4)
        if path.suffix == ".csv":
            reading = script(READ_ALONE, path)
            compare(path.name, timing, "polars.read_csv alone", reading, 0.9, tolerance=None)
        within(path.name, timing.megabytes, theirs.megabytes / 5)


@benchmark
def small_file():
    path = Path(__file__).parents[1] / "examples/ex1data1.txt"
    theirs = script(STATSMODELS, path)
    compare("the 97-row file", fit_command(path), "pandas + statsmodels", theirs, 3)
    compare("--help", command(FITLINE, "--help"), "the same script", theirs, 5, tolerance=None)


@benchmark
def predictions():
    path, model = csv_file(5_000_000), FOLDER / "model.json"
    fitline.fit(path).save(model)
    timing = command(FITLINE, "predict", model, path, "-o", FOLDER / "ours.csv")
    theirs = script(PREDICT, model, path, FOLDER / "theirs.csv")
    timing.value, theirs.value = (
        pl.read_csv(FOLDER / f"{n}.csv")["prediction"] for n in ("ours", "theirs")
    )
    compare("predict 5,000,000 rows to a file", timing, "pandas + scikit-learn", theirs, 5)
    within("predict 5,000,000 rows to a file", timing.megabytes, 300)


@benchmark
def report():
    path = csv_file(5_000_000)
    timing, plain = fit_command(path, "--report", FOLDER / "report.html"), fit_command(path)
    allowed = Timing(3 * plain.first + 3, None, plain.value)
    compare("a report on 5,000,000 rows", timing, "3 fits + 3 s", allowed, 1)
    within("a report on 5,000,000 rows", timing.megabytes, 500)


@benchmark
def spellings():
    path = csv_file(5_000_000)
    swap = bytes.maketrans(b",.", b";,")
    european = data_file(
        "european.csv", lambda to: to.write_bytes(path.read_bytes().translate(swap))
    )
    clean = fit_command(path)
    compare(
        "semicolons and decimal commas", fit_command(european), "the clean file", clean, 1 / 1.5
    )
    # What reading awkward files costs a clean one: the same fit with nothing left to work out.
    told = fit_command(
        path,
        "--separator",
        ",",
        "--header",
        "--decimal",
        ".",
        "--encoding",
        "utf-8",
        "--missing",
        "",
    )
    compare("a clean file", clean, "with every option given", told, 1 / 1.05)
    levels = data_file("levels.csv", lambda to: with_category(2_000_000, 200).write_csv(to))
    within("2,000,000 × 5 and 200 levels", fit_command(levels, "-f", "y ~ .").megabytes, 400)


@benchmark
def other_sources():
    def compress(to):
        with csv_file(1_000_000).open("rb") as source, gzip.open(to, "wb", 1) as target:
            shutil.copyfileobj(source, target)

    def scatter(to):
        to.mkdir()
        for k, part in enumerate(frame(200_000, 10).iter_slices(200)):
            part.write_csv(to / f"{k:04}.csv", float_precision=5)

    path = data_file("1000000x10.csv.gz", compress)
    compare(
        "gzip, 1,000,000 × 10", fit_command(path), "pandas + scikit-learn", script(PANDAS, path)
    )
    path = csv_file(5_000_000)
    piped = command("sh", "-c", 'cat "$1" | "$0" fit -', FITLINE, path)
    compare("a pipe, 5,000,000 × 10", piped, "the file", fit_command(path), tolerance=None)
    path = data_file(
        "book.xlsx", lambda to: frame(50_000, 10).to_pandas().to_excel(to, index=False)
    )
    compare("xlsx, 50,000 × 10", fit_command(path), "pandas + scikit-learn", script(PANDAS, path))
    path = data_file("many", scatter)
    compare(
        "1,000 files of 200 rows",
        fit_command(path),
        "pandas + scikit-learn",
        script(PANDAS, *path.iterdir()),
        2,
    )
    path = csv_file(100_000, 500)
    timing = fit_command(path, "-f", "y ~ x7 + x300")
    compare(
        "3 columns of 100,000 × 500",
        timing,
        "polars-ds",
        script(POLARS_DS, path, "x7", "x300"),
        0.8,
    )
    path = data_file("5000-levels.csv", lambda to: with_category(2_000_000, 5_000).write_csv(to))
    few = data_file("levels.csv", lambda to: with_category(2_000_000, 200).write_csv(to))
    compare(
        "2,000,000 × 5 and 5,000 levels",
        fit_command(path, "-f", "y ~ ."),
        "200 levels",
        fit_command(few, "-f", "y ~ ."),
        tolerance=None,
    )


@benchmark
def scaling():
    def grouped(n):
        keys = np.random.default_rng(0).integers(0, 100, n)
        return data_file(
            f"grouped-{n}.csv",
            lambda to: (
                frame(n, 10).insert_column(0, pl.Series("g", keys)).write_csv(to, float_precision=5)
            ),
        )

    def grows(work, small, large):
        compare(f"{work}, ten times the rows", large, "a tenth", small, 1 / 11, tolerance=None)

    grows(
        "100,000,000 rows of Parquet",
        fit_command(parquet_file(10_000_000, 4)),
        large := fit_command(parquet_file(100_000_000, 4)),
    )
    within("100,000,000 rows of Parquet", large.megabytes, 400)
    for options in (
        "",
        "--method gd",
        "--method sgd --epochs 2",
        "--penalty lasso",
        "--se hc3 --diagnostics",
        "--cluster g",
        "--by g",
    ):
        grows(
            f"fit {options}".strip(),
            *(fit_command(grouped(n), *options.split()) for n in (1_000_000, 10_000_000)),
        )


@benchmark
def cluster():
    from distributed import Client, LocalCluster

    path, timings = csv_file(10_000_000), []

    def timed(client):
        start = time.perf_counter()
        coefficients = list(fitline.fit(path, client=client).coefficients.values())
        return time.perf_counter() - start, coefficients

    for workers in (1, 2):
        env = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        options = {
            "threads_per_worker": 1,
            "dashboard_address": None,
            "host": "127.0.0.1",
            "env": env,
        }
        with LocalCluster(n_workers=workers, **options) as local, Client(local) as client:
            times = [timed(client) for _ in range(3)]
        timings.append(Timing(times[0][0], min(times)[0], times[0][1]))
    work = "two workers, 10,000,000 × 10 of CSV"
    compare(work, timings[1], "one worker", timings[0], None, 1.7, 1e-12)
