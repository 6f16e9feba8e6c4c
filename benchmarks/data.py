"""Seeded data, in memory and in files. Each side of a comparison makes the same for itself."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

FOLDER = Path(tempfile.gettempdir()) / "fitline-benchmarks"


def arrays(n, p, noise=1.0, seed=0, order="C"):
    random = np.random.default_rng([n, p, seed])
    X = random.normal(size=(n, p))
    X += random.normal(size=p)
    y = 3 + X @ np.random.default_rng(p).normal(size=p) + noise * random.normal(size=n)
    return np.asarray(X, order=order), y


def heavy_tailed(n, p):
    X, y = arrays(n, p, noise=0.0)
    return X, y + np.random.default_rng(n).standard_t(2, n)


def table(X, y):
    return pl.DataFrame(X, schema=[f"x{k + 1}" for k in range(X.shape[1])]).with_columns(y=y)


def frame(n, p, seed=0):
    return table(*arrays(n, p, seed=seed))


def with_category(n, levels, p=5):
    codes = np.random.default_rng(levels).integers(0, levels, n)
    names = pl.Series([f"level{k:04}" for k in range(levels)]).gather(codes)
    return frame(n, p).with_columns(g=names, y=pl.col("y") + np.sin(codes))


def alone(make, *arguments):
    """One table, as all the arguments of a job."""
    return (make(*arguments),)


def data_file(name, write):
    """A file that is made once, and kept in the temporary folder for later runs."""
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        write(draft := FOLDER / f"draft-{name}")
        draft.rename(path)
    return path


def csv_file(n, p=10):
    return data_file(f"{n}x{p}.csv", lambda path: frame(n, p).write_csv(path, float_precision=5))


def parquet_file(n, p=10):
    def write(path):
        import pyarrow.parquet as pq

        parts = (frame(min(n, 5_000_000), p, k).to_arrow() for k in range(-(-n // 5_000_000)))
        with pq.ParquetWriter(path, frame(1, p).to_arrow().schema) as writer:
            for part in parts:
                writer.write_table(part)

    return data_file(f"{n}x{p}.parquet", write)
