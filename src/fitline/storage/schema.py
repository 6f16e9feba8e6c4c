"""Format 2 of the model file. It is a schema of its own: no class elsewhere decides it.

A field may be added if it has a default, which is not written. So a release that lacks the
field opens every file that does not use it, and refuses the others.
"""

from typing import Annotated, Literal

import msgspec

from fitline.questions.diagnostics.diagnosis import Diagnostics

FORMAT, VERSION = "fitline-model", 2

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Mark = Literal[".", ","]


class Record(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Array(Record):
    dtype: Literal["<f8", "<i8", "|b1"]
    shape: list[Count]
    data: bytes


class Precise(Record):
    """Each number is the sum of its two parts."""

    hi: Array
    lo: Array


class Spec(Record):
    formula: str
    level: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    se: str = "classical"
    missing: tuple[str, ...] | None = None
    seed: Count = 0
    learned: dict[str, tuple[float, ...]] = {}  # by the text of the call
    weights: str | None = None  # if they are arithmetic, and not just a column
    where: str | None = None
    baselines: dict[str, str] = {}
    errors_are_known: bool = False  # if so, the column in the role of weights holds σ


class Column(Record):
    name: str
    roles: list[str]
    kind: Literal["number", "date", "category"]
    unit: str = ""
    decimal: Mark | None = None
    dates: Literal["dmy", "mdy"] | None = None
    declared_levels: tuple[str, ...] = ()
    doubtful_gaps: tuple[str, ...] = ()
    spellings: tuple[str, ...] = ()
    separator: str | None = None
    headless_width: Count | None = None
    numerals: Literal["", "verbatim", "trimmed"] = ""
    span: tuple[float, ...] | None = None


class Estimator(Record):
    name: str
    options: dict[str, bool | int | float | str | None] = {}


class Cell(Record):
    """A column that is zero outside one combination of levels."""

    slot: Count
    levels: tuple[str, ...]


class CellSums(Record):
    """The entries, about zero, of the lower triangle of the products that involve a cell."""

    rows: Array
    columns: Array
    values: Precise


class Sums(Record):
    """Of the constant, the numeric columns and the cells. Groups give each array a leading axis."""

    n: Array
    log_weights: Array
    origin: Array
    products: Precise  # about the origin; only for groups do they take in the cells
    cells: list[Cell] = []
    cell_sums: CellSums | None = None


class Ranges(Record):
    names: list[str]
    low: Array
    high: Array
    cells: Array  # the two ends for each cell
    totals: Array | None = None  # unweighted, for each name
    counts: Array | None = None  # of each cell's rows


class Dropped(Record):
    missing: Count = 0
    zero_weight: Count = 0
    gaps: dict[str, Count] = {}
    excluded: Count = 0


class Groups(Record):
    keys: list[str]
    missing: Array
    zero_weight: Array
    gaps: dict[str, Array] = {}


class Folds(Record):
    count: Annotated[int, msgspec.Meta(ge=2, le=1_000_000)]
    sums: list[tuple[Count, Sums]]  # by number; the others are empty


class Effect(Record):
    """Its sums are about zero, with a row a level: of the constant, the numbers and the cells."""

    name: str
    levels: Array | list[str]
    counts: Array
    sums: Precise


class Table(Record):
    """A sparse matrix: where each row's entries start, their columns, and their values."""

    starts: Array
    columns: Array
    values: Array


class Pairs(Record):
    """The rows that have each pair of levels of two effects, and any weights in two parts."""

    down: Count
    across: Count
    tables: list[Table]


class Absorbed(Record):
    cells: list[Cell]
    effects: list[Effect]
    pairs: list[Pairs]


class Summary(Record):
    columns: list[str]  # the numeric ones, which follow the constant
    slots: list[str]  # the terms that cells belong to
    rounding: Array
    sums: Sums
    ranges: Ranges
    dropped: Dropped
    groups: Groups | None = None
    folds: Folds | None = None
    absorbed: Absorbed | None = None


class Descent(Record):
    cost_history: Array
    least_cost: float
    converged: bool
    learning_rate: float
    momentum: float
    epochs_shown: Array
    iterates: Array


class Path(Record):
    alphas: Array
    slopes: Array
    cv_rmse: Array | None = None


class Covariance(Record):
    meat: Array
    df: Count
    undefined: Array
    lags: Count | None = None
    notes: tuple[str, ...] = ()


class Downweighted(Record):
    source: str
    unit: str
    number: Count
    weight: float


class Loss(Record):
    mean: float
    meat: Array
    scale: float | None = None
    n_downweighted: Count = 0
    downweighted: list[Downweighted] = []


class Estimate(Record):
    coefficients: Array
    is_least_squares: bool
    keeps_aliased: bool = False
    alpha: float | None = None
    cv_rmse: float | None = None
    descent: Descent | None = None
    path: Path | None = None
    covariance: Covariance | None = None
    notes: tuple[str, ...] = ()
    first_stages: list[Covariance] = []
    loss: Loss | None = None


class Model(Record):
    format: str
    version: int
    formula: str  # this and the next are for people and other programs
    spec: Spec
    columns: list[Column]
    estimator: Estimator
    summary: Summary
    coefficients: dict[str, float | None] | None = None
    estimate: Estimate | None = None  # groups are solved again from their summaries
    group_covariances: dict[str, Covariance] = {}
    diagnostics: Diagnostics | None = None
    notes: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()  # a fingerprint of each that was read
