import pickle

import pytest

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
        ("As in -f 'y ~ x'.", "As in formula='y ~ x'."),
        ("'a --b' in --c.csv, or `fit --save`.", "'a --b' in --c.csv, or `fit --save`."),
    ],
)
def test_options_are_spelled_for_each_interface(command, python):
    error = pickle.loads(pickle.dumps(FitlineError(command)))  # as it comes from a worker
    assert (error.for_command, str(error)) == (command, python)
