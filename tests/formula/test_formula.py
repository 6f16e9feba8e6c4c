import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from truth import coefficients, mixed_table

import fitline
from fitline import FitlineError
from fitline.formula.formula import Formula
from fitline.formula.parser import parse

DATA = mixed_table(0)
G = "g[south] g[west]"


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("a:b + w + a", "1 w a a:b"),
        ("b:a + a", "1 a b:a"),
        ("(a + b + w)^2 - a:w", "1 a b w a:b b:w"),
        ("a + a^2 + b**3", "1 a I(a^2) I(b^3)"),
        ("poly(a, 2) - 1", "poly(a,2)1 poly(a,2)2"),
        ("0 + g + h", f"g[north] {G} h[yes]"),
        ("-1 + a + g", f"a g[north] {G}"),
        ("a:g", "1 a:g[north] a:g[south] a:g[west]"),
        ("g * h", f"1 {G} h[yes] g[south]:h[yes] g[west]:h[yes]"),
        ("h / a", "1 h[yes] h[no]:a h[yes]:a"),
        ("h + h:g", "1 h[yes] h[no]:g[south] h[yes]:g[south] h[no]:g[west] h[yes]:g[west]"),
        (". - w - h", f"1 a b {G}"),
        ("C(h) + A + I(a/b)", "1 C(h)[yes] A I(A/b)"),
    ],
)
def test_terms_are_rs(right, terms):
    model = fitline.fit(DATA, f"y ~ {right}")
    assert [
        t.replace(" ", "").replace("(Intercept)", "1") for t in model.coefficients
    ] == terms.split()
    assert fitline.fit(DATA, model.formula).coefficients == model.coefficients


def test_columns_hold_what_their_names_say():
    a, b, g, y = (DATA[name] for name in "abgy")
    formula = "log(abs(y)) ~ I(-a^2 + 2 * b / (1 + b)) + sqrt(b) + sin(2*pi*a) + b^-1 + exp(a):g"
    columns = [np.ones(len(y)), -(a**2) + 2 * b / (1 + b), b**0.5, np.sin(2 * np.pi * a), 1 / b]
    columns += [np.exp(a) * (g == level) for level in ("north", "south", "west")]
    expected = np.linalg.lstsq(np.transpose(columns), np.log(abs(y)))[0]
    assert_allclose(coefficients(fitline.fit(DATA, formula)), expected, rtol=1e-9)


@pytest.mark.parametrize(("column", "pi"), [({}, np.pi), ({"pi": [2] * 4}, 2)])
def test_pi_keeps_its_name_and_gives_way_to_a_column(column, pi, tmp_path):
    data = {"area": [1, 2, 3, 9], "y": [2, 4, 6, 0], **column}
    options = {"where": "area < 2 * pi", "weights": "area / pi"}
    fitline.fit(data, "y ~ 0 + I(area*pi)", **options).save(tmp_path / "m.json")
    model = fitline.load(tmp_path / "m.json").update(data)
    assert model.coefficients == {"I(area * pi)": pytest.approx(2 / pi)}
    assert model.predict(data) == pytest.approx([2, 4, 6, 18])


def test_levels_sort_by_value_or_as_in_a_dictionary():
    data = {"k": [10, 9, 2.5] * 2, "s": ["Pear", "apple", "Émile"] * 2, "y": range(6)}
    assert list(fitline.fit(data, "y ~ factor(k)").coefficients)[1:] == [
        "factor(k)[9]",
        "factor(k)[10]",
    ]
    assert list(fitline.fit(data, "y ~ s").coefficients)[1:] == ["s[Émile]", "s[Pear]"]


def test_the_baseline_is_chosen_after_incomplete_rows_are_dropped():
    data = {"g": list("abbcc"), "y": [None, 1, 2, 3, 5]}
    assert fitline.fit(data, "y ~ g").coefficients == {"(Intercept)": 1.5, "g[c]": 2.5}


@pytest.mark.parametrize(
    "name", ["^a$", "*", ".", "a`b\\", "2x", "a.b", "größe", "__import__('os')"]
)
def test_any_name_survives_saving(name, tmp_path):
    fitline.fit({name: [1, 2, 3], "y": [2, 4, 6]}).save(tmp_path / "m.json")
    assert fitline.load(tmp_path / "m.json").predict({name: [5]}) == [10]


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ a + * b", "character 9:\n  y ~ a \\+ \\* b\n {10}\\^"),
        ("y ~ (a + b", "ends too soon"),
        ("y a", "then ~"),
        ("y ~ eval(a)", "no function 'eval'"),
        ("y ~ lg(a)", "Did you mean 'log'"),
        ("y ~ 2 * a", "inside I"),
        ("y ~ y + a", "both sides"),
        ("y ~ log(g)", "must hold numbers"),
        ("y ~ 0", "nothing to fit"),
        ("y ~ poly(a, 1000)", "from 1 to 30"),
        ("y ~ " + "(" * 5000 + "a" + ")" * 5000, "nested"),
        ("y ~ " + "*".join(f"I(a + {k})" for k in range(40)), "limit of 6,000 terms"),
        ("y ~ factor(a):factor(b):poly(w, 30):poly(b, 2)", "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(formula, words):
    with pytest.raises(FitlineError, match=words):
        fitline.fit(DATA, formula)


def test_five_thousand_terms_parse():

    assert (
        len(Formula.expand(*parse("y ~ " + " + ".join(f"x{k}" for k in range(5000)))).terms) == 5000
    )


PIECES = [
    *"abgy.012+-*/:^(),~`= ",
    "**",
    "1e999",
    "I(",
    "log(",
    "poly(",
    "factor(",
    "raw=TRUE",
    "é",
    "\\",
]
atoms = st.sampled_from(["a", "b", "g", ".", "0", "1", "2", "pi", "0.5"])
expressions = st.recursive(
    atoms,
    lambda inner: (
        st.tuples(inner, st.sampled_from("+-*/:^"), inner).map("".join)
        | st.tuples(
            st.sampled_from(["({})", "-{}", "I({})", "log({})", "factor({})", "poly({}, 2)"]), inner
        ).map(lambda pair: pair[0].format(pair[1]))
    ),
    max_leaves=6,
)


@settings(max_examples=600)
@given(
    st.text() | st.lists(st.sampled_from(PIECES)).map("".join) | expressions,
    st.just("y") | expressions,
)
def test_any_text_is_a_fit_or_a_fitline_error(right, left):
    try:
        model = fitline.fit({name: DATA[name][:20] for name in "abgy"}, f"{left} ~ {right}")
    except FitlineError as error:
        assert str(error)
    else:
        assert model.to_dict()["n"] == 20
