"""The least-squares problem that a summary poses for chosen columns: what solvers start from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.base.arrays import Floats, Integers
from fitline.summary.double import Double
from fitline.summary.gram import Gram

# Spreadsheets save 15 digits, so a number from a file may be this far from the true one.
FLOAT64_ROUNDING = 4e-15
FLOAT32_ROUNDING = 1.2e-7
FLOAT16_ROUNDING = 9.8e-4


@dataclass(frozen=True)
class Moments:
    """The products of [1 X Y]. The constant is a term of the model only with `intercept`.

    Without an intercept the origin is zero, since nothing could absorb a shift.
    """

    gram: Gram
    rounding: Floats
    intercept: bool
    responses: int = 1
    floor: Floats | float = 0.0  # of each column's noise, if it is what is left of a longer one

    @staticmethod
    def of(gram: Gram, rounding: Floats, intercept: bool, responses: int = 1) -> Moments:
        # However coarsely a response was stored, its scatter is real.
        rounding = np.append(rounding[:-responses], rounding[-responses:].clip(0, FLOAT64_ROUNDING))
        if not intercept:
            gram = gram.about(np.zeros_like(gram.origin))
        return Moments(gram, rounding, intercept, responses)

    @property
    def terms(self) -> slice:
        """The columns that have coefficients."""
        return slice(0 if self.intercept else 1, -self.responses)

    @property
    def origin(self) -> Floats:
        return self.gram.origin[..., self.terms]

    @property
    def noise(self) -> Floats:
        """The length of each column's rounding: as it came, and at least of its products."""
        about_origin = np.sqrt(np.abs(self.gram.products.hi.diagonal(0, -2, -1)))
        own = np.maximum(self.rounding * self.gram.norms, FLOAT64_ROUNDING * about_origin)
        return np.asarray(np.maximum(own, self.floor))

    def columns(self, chosen: Integers, responses: int = 1) -> Moments:
        """Another problem on the same rows. `chosen` starts with the constant."""
        floor = np.broadcast_to(self.floor, self.rounding.shape)[chosen]
        gram, rounding = self.gram.columns(chosen), self.rounding[chosen]
        return Moments(gram, rounding, self.intercept, responses, floor)

    @property
    def weight(self) -> float:
        return float(self.gram.weight)

    @cached_property
    def means(self) -> Floats:
        """What to subtract from [X y] to leave the intercept out of the problem."""
        return self.gram.means[1:] * self.intercept

    @cached_property
    def covariance(self) -> Floats:
        """The mean products of [X y] about `means`. A constant column's are exactly zero."""
        products = self.gram.centred() if self.intercept else self.gram.products.hi[1:, 1:]
        varies = products.diagonal() > self.noise[1:] ** 2
        return np.asarray(products * varies * varies[:, None] / self.weight)

    @cached_property
    def spreads(self) -> Floats:
        """Each predictor's standard deviation, or 1 if it has none."""
        variances = self.covariance.diagonal()[:-1]
        return np.sqrt(np.where(variances > 0, variances, 1.0))

    def standardised(self) -> tuple[Floats, Floats]:
        """The covariances of the standardised predictors: with each other, and with y."""
        scaled = self.covariance[:-1] / self.spreads[:, None]
        return scaled[:, :-1] / self.spreads, scaled[:, -1]

    def with_intercept(self, slopes: Floats) -> Floats:
        """Coefficients from slopes (along the last axis), with the intercept that suits them."""
        if not self.intercept:
            return slopes
        intercept = self.means[-1] - slopes @ self.means[:-1]
        return np.concatenate([intercept[..., None], slopes], axis=-1)

    def height_at_origin(self, coefficients: Floats) -> Floats:
        """The fitted value at the origin, from which predictions lose no digits to offsets."""
        if not self.intercept:
            return np.zeros(coefficients.shape[:-1])
        return ((Double.of(coefficients) * self.origin).sum() + coefficients[..., 0]).hi

    def _directions(self, coefficients: Floats, response: float) -> Floats:
        """The weights on the columns that give response · y − Xβ."""
        directions = np.zeros((len(coefficients), len(self.gram.origin)))
        directions[:, self.terms] = -coefficients
        directions[:, 0] = response * self.gram.origin[-1] - self.height_at_origin(coefficients)
        directions[:, -1] = response
        return directions

    def squared_error(self, coefficients: Floats, response: float = 1.0) -> Floats:
        """Σ w (response · y − Xβ)² for each row β of coefficients."""
        directions = self._directions(coefficients, response)
        return np.maximum((self.gram.times(directions) * directions).sum().hi, 0.0)

    def fitted_products(self, coefficients: Floats) -> Floats:
        """Σ w (x − origin) xᵀβ."""
        return -self.gram.times(self._directions(coefficients[None], 0.0)).hi[0, self.terms]
