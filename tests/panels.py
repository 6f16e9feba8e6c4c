"""Made-up panels, and what the textbook's dense formulas give for them."""

from typing import NamedTuple

import numpy as np
import polars as pl


def panel(seed, n=400, firms=40, years=6):
    """Unbalanced and shuffled. d is endogenous, z1 and z2 its instruments; firms lie in states."""
    random = np.random.default_rng(seed)
    firm, year = random.integers(0, firms, n), random.integers(0, years, n)
    site, own = random.integers(0, 9, n), random.normal(size=firms)
    x, u, z1, z2, v = random.normal(size=(5, n))
    x, g = x + own[firm] + year / 3, random.integers(0, 3, n)
    d = z1 - 0.5 * z2 + 0.3 * x + u + v
    y = 2 * x - d + g + 3 * own[firm] + np.sin(year) + site / 4 + u * (1 + np.abs(z1))
    keys = {"firm": firm, "year": 2000 + year, "site": site, "state": firm // 4}
    numbers = {"x": x, "d": d, "z1": z1, "z2": z2, "w": random.uniform(0.3, 3, n), "y": y}
    return pl.DataFrame(keys | numbers | {"g": np.array(["a", "b", "c"])[g]})


def dummies(data, *names):
    columns = [data[name].to_numpy() for name in names]
    return np.hstack([column[:, None] == np.unique(column) for column in columns]).astype(float)


def without_singletons(data, *names):
    while (kept := data.filter(pl.len().over(name) > 1 for name in names)).height < data.height:
        data = kept
    return data


class Dense(NamedTuple):
    coefficients: np.ndarray
    bread: np.ndarray
    scores: np.ndarray
    residuals: np.ndarray  # times the root of the weight
    leverage: np.ndarray
    df: int

    def errors(self, meat=None):
        if meat is None:
            return np.sqrt(self.bread.diagonal() * (self.residuals @ self.residuals) / self.df)
        return np.sqrt(self.covariance(meat).diagonal())

    def covariance(self, meat):
        return self.bread @ meat @ self.bread

    def clustered(self, *labels):
        """The meat, with no correction, of the clusters that some columns make together."""
        codes = np.unique(np.column_stack(labels), axis=0, return_inverse=True)[1].ravel()
        sums = np.array([self.scores[codes == code].sum(0) for code in range(codes.max() + 1)])
        return sums.T @ sums


def dense_fit(X, y, controls=None, weights=None, instruments=None):
    """The coefficients of X, by least squares or two stages of it, beside some controls."""
    X, y = np.asarray(X, float), np.asarray(y, float)
    roots = np.ones(len(y)) if weights is None else np.sqrt(np.asarray(weights))
    span = np.zeros((len(y), 0))
    if controls is not None:
        vectors, sizes, _ = np.linalg.svd(controls * roots[:, None], full_matrices=False)
        span = vectors[:, sizes > 1e-9 * sizes[0]]

    def left(columns):
        columns = np.asarray(columns, float).reshape(len(y), -1) * roots[:, None]
        return columns - span @ (span.T @ columns)

    X, y = left(X), left(y)[:, 0]
    Z = X if instruments is None else left(instruments)
    projected = Z @ np.linalg.lstsq(Z, X)[0]
    bread = np.linalg.inv(projected.T @ projected)
    coefficients = bread @ projected.T @ y
    residuals = y - X @ coefficients
    leverage = (projected @ bread * projected).sum(1) + (span**2).sum(1)
    df = len(y) - X.shape[1] - span.shape[1]
    return Dense(coefficients, bread, projected * residuals[:, None], residuals, leverage, df)


def assert_agrees(model, coefficients, errors, rtol=1e-10):
    np.testing.assert_allclose(model.table["estimate"], coefficients, rtol)
    np.testing.assert_allclose(model.table["standard_error"], errors, rtol)


def in_pieces(data, count):
    return list(data.iter_slices(-(-data.height // count)))
