import pickle

import pytest

import fitline
from fitline import FitlineError


@pytest.mark.parametrize(
    ("command", "python"),
    [
        ("Give --decimal . or --decimal ,", "Give decimal='.' or decimal=','"),
        ("Give it with --decimal. Then stop.", "Give it with decimal=. Then stop."),
        ("Give --missing '' or --missing '-99.99'.", "Give missing='' or missing='-99.99'."),
        ("Use --skip 3 and --rows 12.", "Use skip=3 and rows=12."),
        ("See (--separator), or --se hc3.", "See (separator=), or se='hc3'."),
        ("The model's --l1-ratio isn't set.", "The model's l1_ratio= isn't set."),
        ("No effect without --se newey-west.", "No effect without se='newey-west'."),
        ("Use --loss huber.", "Use solver=fitline.Huber()."),
        ("Or use --penalty ridge.", "Or use solver=fitline.Ridge()."),
        ("--quantile must be small.", "q in solver=fitline.Quantile(q) must be small."),
        ("The term exp(-force) is aliased.", "The term exp(-force) is aliased."),
        ("As in -f 'y ~ x'.", "As in formula='y ~ x'."),
        ("'a --b' in --c.csv, or `fit --save`.", "'a --b' in --c.csv, or `fit --save`."),
    ],
)
def test_options_are_spelled_for_each_interface(command, python):
    error = pickle.loads(pickle.dumps(FitlineError(command)))  # as it comes from a worker
    assert (error.for_command, str(error)) == (command, python)


ROWS = {"x": range(40), "y": [k + k // 5 % 2 * 9 for k in range(40)]}


@pytest.mark.parametrize(
    "answer",
    [
        lambda: fitline.fit(ROWS, se="newey-west"),
        lambda: fitline.fit_each(ROWS, ["y ~ x", "y ~ 1"], se="newey-west"),
        lambda: fitline.fit_rolling(ROWS, "y ~ x", window=10),
    ],
)
def test_notes_name_keywords_except_in_the_commands_own_output(answer):
    result = answer()
    for shown in (" ".join(result.notes), repr(result), result._repr_html_()):
        assert "time=" in shown
        assert "--time" not in shown
    assert "--time" in " ".join(result.to_dict()["notes"])
    assert "--time" in result.to_text()


def test_findings_name_keywords_except_in_the_commands_own_output():
    model = fitline.fit(ROWS, diagnostics=True)
    assert "se='newey-west'" in " ".join(model.diagnose(ROWS)["findings"])
    assert "se='newey-west'" in repr(model)
    assert "--se newey-west" in " ".join(model.to_dict()["findings"])


@pytest.mark.parametrize("option", ["loss", "quantile", "learning_rate"])
def test_a_solvers_option_as_a_keyword_points_to_solvers(option):
    with pytest.raises(fitline.FitlineError, match=r"Give a solver, such as solver=fitline\.Ridge"):
        fitline.fit({"x": [1, 2], "y": [1, 2]}, **{option: 0.5})
