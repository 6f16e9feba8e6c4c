"""Every sentence of the report is true of its model."""

import html
import re

import numpy as np
import polars as pl
import pytest
from scipy import stats
from truth import EXAMPLES, mixed_table, sample

import fitline

HOUSES = EXAMPLES / "houses.csv"
AMOUNT = r"([\d,.]+)%? (higher|lower) \(([\d,.]+)%? to ([\d,.]+)%?\)"


@pytest.fixture
def read(tmp_path):
    """Fit a model, and give the words of each section of its report."""

    def read(data, formula=None, **options):
        fitline.fit(data, formula, **options).report(data, path := tmp_path / "r.html")
        assert path.stat().st_size < 2_000_000
        page = re.sub(r"<(svg|style|script).*?</\1>", "", path.read_text("utf-8"), flags=re.DOTALL)
        parts = re.split(r'<section id="(\w+)"[^>]*>', page)
        return {
            name: " ".join(html.unescape(re.sub("<[^>]*>", "", part)).split())
            for name, part in zip(["header", *parts[1::2]], parts[::2], strict=True)
        }

    return read


def contrast(columns, y, weights):
    """A combination of the coefficients, and its 95% interval, from the textbook's formulas."""
    X, weights = np.column_stack([np.ones(len(y)), *columns]), np.array([0, *weights])
    beta, (rss,), *_ = np.linalg.lstsq(X, y)
    df = len(y) - X.shape[1]
    margin = stats.t.ppf(0.975, df) * np.sqrt(rss / df * weights @ np.linalg.inv(X.T @ X) @ weights)
    return weights @ beta + np.array([0, -margin, margin])


def assert_says(text, before, truth, after=""):
    """The amount between some words is the truth, to the digits that are shown."""
    found = re.search(re.escape(before) + AMOUNT + re.escape(after), text)
    assert found, text
    estimate, side, *ends = found.groups()
    assert side == ("higher" if truth[0] > 0 else "lower")
    for shown, true in zip(
        [estimate, *ends], [abs(truth[0]), *np.sort(np.abs(truth[1:]))], strict=True
    ):
        digit = 10.0 ** -len(shown.partition(".")[2]) * (
            10 if re.fullmatch(r"[\d,]+0", shown) else 1
        )
        assert float(shown.replace(",", "")) == pytest.approx(true, abs=0.501 * digit)


def test_the_answer_on_houses(read):
    page = read(HOUSES, "price ~ area * district + log(age)")
    area, age, district, price = pl.read_csv(HOUSES).drop("id").drop_nulls().to_dict().values()
    area, age, price = (column.to_numpy().astype(float) for column in (area, age, price))
    harbour, suburb = ((district == name).to_numpy() for name in ("harbour", "suburb"))
    columns = [area, harbour, suburb, np.log2(age), area * harbour, area * suburb]
    for before, weights, after in [
        ("For each extra unit of area, price is ", [1, 0, 0, 0, 0, 0], " where district is centre"),
        ("centre ", [1, 0, 0, 0, 1, 0], " where district is harbour"),
        ("harbour ", [1, 0, 0, 0, 0, 1], " where district is suburb"),
        ("harbour ", [0, 0, 1, 0, 0, area.mean()], " where district is suburb That is at the mean"),
        ("Each time age doubles, price is ", [0, 0, 0, 1, 0, 0], "."),
    ]:
        assert_says(page["answer"], before, contrast(columns, price, weights), after)
    assert page["answer"].index("of area") < page["answer"].index("Each time age")
    assert list(page) == ["header", "answer", "cautions", "effects", "checks", "details"]
    assert "houses.csv" in page["header"]
    assert "59 rows were used, and 1 was dropped." in page["details"]
    X = np.column_stack([np.ones(59), *columns])
    assert f"± {np.sqrt(np.linalg.lstsq(X, price)[1][0] / 52):.0f} is how far" in page["answer"]


@pytest.mark.parametrize("logarithm", ["log", "log2", "log10"])
def test_a_logged_response_is_spoken_of_in_percent(read, logarithm):
    data = mixed_table(1)
    a, b, y = data["a"], data["b"], data["y"] / 10
    answer = read(data | {"y": np.exp(y)}, f"{logarithm}(y) ~ a + log(b)")["answer"]
    for before, weights in [("unit of a, y is ", [1, 0]), ("b doubles, y is ", [0, 1])]:
        assert_says(answer, before, 100 * np.expm1(contrast([a, np.log2(b)], y, weights)))


@pytest.mark.parametrize("unit", [1e-9, 1e-3, 1e4, 1e12])
def test_a_step_suits_its_predictor_and_nothing_is_rounded_to_zero(read, unit):
    X, y = sample(2, p=1)
    answer = read({"x": unit * X[:, 0], "y": y / 1e4})["answer"]
    step = re.search(r"For each extra (\S+) of x", answer)[1]
    size = float(step.replace(",", "").replace("−", "-"))
    assert 0.01 < size / unit < 10
    assert_says(answer, f"{step} of x, y is ", contrast([X[:, 0]], y / 1e4, [size / unit]))


@pytest.mark.parametrize(("gap", "period", "days"), [(30, "year", 365.25), (1, "day", 1)])
def test_time_passes_in_its_own_units(read, gap, period, days):
    elapsed = gap * np.arange(60)
    y = elapsed / gap + np.random.default_rng(0).normal(size=60)
    answer = read({"day": np.datetime64("2020-01-01") + elapsed, "y": y})["answer"]
    assert_says(answer, f"For each {period} that passes, y is ", contrast([elapsed], y, [days]))


def test_a_curve_that_turns_is_not_called_flat(read):
    x = np.linspace(0, 10, 101)
    y = 30 - (x - 5) ** 2 + np.random.default_rng(0).normal(size=101) / 10
    answer = read({"x": x, "y": y}, "y ~ poly(x, 2)")["answer"]
    start, end = map(float, re.search(r"As x goes from (\S+) to (\S+),", answer).groups())
    assert_says(answer, "y is ", contrast([x, x * x], y, [end - start, end**2 - start**2]))
    assert "highest near 5." in answer


def test_a_sum_is_no_interaction(read):
    data = mixed_table(0)
    answer = read(data, "y ~ I(a - b)")["answer"]
    truth = contrast([data["a"] - data["b"]], data["y"], [-1])
    assert_says(answer, "unit of b, y is ", truth, ".")


def test_the_widest_gap_between_levels_of_noise_is_not_reported(read):
    random = np.random.default_rng(0)
    shop, y = random.integers(0, 40, 400), random.normal(size=400)
    assert stats.f_oneway(*(y[shop == k] for k in range(40))).pvalue > 0.05
    answer = read({"shop": shop, "y": y}, "y ~ factor(shop)")["answer"]
    assert "Between the 40 levels of shop, y differs no more than chance" in answer


def test_an_effect_that_the_data_cannot_give_is_not_given(read):
    data = mixed_table(0)
    answer = read(data | {"c": 2 * data["b"]}, "y ~ a + b + c")["answer"]
    assert re.search("No effect can be given for (b or c|c or b)", answer)
    assert answer.count("For each") == 1


def test_a_lasso_that_explains_nothing_says_so(read):
    page = read(mixed_table(0), "y ~ a + b", solver=fitline.Lasso(100))
    assert "The fit does not change with a or b." in page["answer"]
    assert "0% of the variation" in page["answer"]
    assert "every slope to zero" in page["cautions"]


@pytest.mark.parametrize("formula", ["y ~ a", "y ~ a * g + b"])
@pytest.mark.parametrize(
    "solver",
    [fitline.Ridge(0.1), fitline.GradientDescent(0.01, 5), fitline.SGD(), fitline.NonNegative()],
)
def test_no_interval_is_spoken_of_where_there_is_none(read, formula, solver):
    page = read(mixed_table(0), formula, solver=solver)
    assert not re.search(r"95%|band|interval|\(\d", page["effects"])
    assert not re.search(r"confidence|\(\d", page["answer"])
    assert "no ranges" in page["cautions"]


def test_what_is_left_out_is_counted(read):
    X, y = sample(0, n=2_000, p=320)
    page = read({f"x{k}": x for k, x in enumerate(X.T)} | {"y": y})
    assert page["answer"].count("For each") == 5
    assert "leaves out 315 more predictors" in page["answer"]
    assert "(12 of 320)" in page["effects"]
    assert "pictures for 8 of the 320 predictors" in page["effects"]
    assert "The first 300 rows of 321 are shown" in page["details"]


def test_many_lines_keep_the_page_short_and_small(read):
    X, y = sample(0, n=3_900, p=14)
    data = {f"x{k}": x for k, x in enumerate(X.T)}
    page = read(data | {"g": np.arange(3_900) % 8, "y": y}, f"y ~ factor(g) * ({'+'.join(data)})")
    assert page["answer"].count("the 6 commonest of the 8 levels of g") == 2
    assert "leaves out 13 more predictors" in page["answer"]


def test_gaps_and_clusters_are_cautions(read):
    data = mixed_table(0)
    data["a"][:50] = np.nan
    cautions = read(data, "y ~ a + g", cluster="g")["cautions"]
    assert "50 of the 200 rows" in cautions
    assert "only 3 clusters" in cautions
    assert "Each level of g is one cluster" in cautions


@pytest.mark.parametrize(
    ("spoil", "question"),
    [
        (lambda x, e: e, None),
        (lambda x, e: e + x**2, "Is the shape right?"),
        (lambda x, e: e * (1.5 + x), "Is the spread even?"),
        (lambda x, e: e + 9 * (np.abs(x) == np.abs(x).min()), "Are there outliers?"),
        (lambda x, e: e + np.roll(e, 1), "Are the rows independent?"),
    ],
)
def test_each_verdict_stands_under_its_own_question(read, spoil, question):
    random = np.random.default_rng(1)
    x, e = random.uniform(-1, 1, 1_000), random.normal(size=1_000)
    checks = read({"x": x, "y": x + spoil(x, e)})["checks"]
    verdicts = dict(re.findall(r"((?:Is|Are|Do) [a-z ]+\?) (Fine|Look at this)", checks))
    assert len(verdicts) == 6
    assert [key for key in verdicts if verdicts[key] != "Fine"] == ([question] if question else [])


def test_a_check_that_cannot_be_made_is_not_called_fine(read):
    checks = read(mixed_table(0), "y ~ a + b + w + h", cluster="g")["checks"]
    assert "Is it more than chance? Not checked" in checks


@pytest.mark.parametrize(
    ("solver", "centre"),
    [
        (fitline.Huber(), "robust mean"),
        (fitline.Quantile(), "median"),
        (fitline.Quantile(0.9), "0.9 quantile"),
    ],
)
def test_a_robust_fit_names_what_it_estimates(solver, centre, read):
    table = mixed_table(0)
    page = " ".join(read(table, "y ~ a + b", solver=solver).values())
    row = fitline.fit(table, "y ~ a + b", solver=solver).table.row(1, named=True)
    truth = np.array([row["estimate"], row["conf_low"], row["conf_high"]])
    assert_says(page, f"of a, the {centre} of y is ", truth)
    assert not re.search("R-squared|is explained|Cook|Are there outliers|of new rows", page)
    assert ("typically is" in page) == (centre != "0.9 quantile")
    assert ("weighed down" in page) == (centre == "robust mean")


@pytest.mark.parametrize(("sd", "verdict"), [(1, "Fine"), (0.3, "Look at this")])
def test_stated_errors_get_a_verdict(sd, verdict, read):
    X, y = sample(0, p=1)
    page = " ".join(read({"x": X[:, 0], "y": y, "sd": [sd] * 60}, "y ~ x", sigma="sd").values())
    assert f"Can the stated errors be believed? {verdict}" in page
    assert ("No problem found" in page) == (verdict == "Fine")
    assert "one stated standard deviation" in page
