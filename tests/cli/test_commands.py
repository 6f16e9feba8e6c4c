import io
import os
import pty
import signal
import subprocess
import sys

import polars as pl
import pytest
from truth import EXAMPLES, assert_same_fit, mixed_table

import fitline

EXAMPLE = EXAMPLES / "ex1data1.txt"
COMMAND = [sys.executable, "-m", "fitline"]


@pytest.fixture
def model(cli, write, tmp_path):
    data = write("x,g,y\n1,a,3\n2,a,5\n3,b,17\n4,b,19\n5,a,11\n", "train.csv")
    assert cli("fit", data, "--save", tmp_path / "m.json").ok
    return tmp_path / "m.json"


def test_predict_keeps_a_row_for_each_row(cli, write, model):
    data = write("id;G;X\n=1+1;b;2,5\n-7;a;\n;;\nlast;a;100\n")
    run = cli("predict", model, data, "--keep", "id")
    rows = pl.read_csv(io.StringIO(run.out)).rows()
    assert rows == [
        ("'=1+1", 16, False),
        ("-7", None, False),
        (None, None, False),
        ("last", 201, True),
    ]
    assert "Extrapolated for 1 row" in run.err
    found = cli("predict", model, data, "--json", "--interval", "prediction").json
    assert found["prediction"] == found["low"] == [16, None, None, 201]
    assert found["extrapolated"] == [False, False, False, True]


def test_predict_at_a_point(cli, model):
    assert cli("predict", model, "--at", "x=2", "--at", "x=3", "--at", "g=b", "--json").json[
        "prediction"
    ] == [15, 17]
    assert "no level 'c'" in cli("predict", model, "--at", "x=2", "--at", "g=c").err
    assert "needs --at for 'g'" in cli("predict", model, "--at", "x=2").err
    assert "'two' is not a number" in cli("predict", model, "--at", "x=two", "--at", "g=a").err


def test_a_transformed_response(cli, write, tmp_path):
    cli("fit", write("x,y\n1,10\n2,100\n3,1000\n"), "-f", "log10(y) ~ x", "--save", tmp_path / "m")
    found = cli("predict", tmp_path / "m", "--at", "x=4", "--json").json
    assert found["prediction"] == [4]
    assert "log10(y)" in found["notes"][0]
    assert cli("predict", tmp_path / "m", "--at", "x=4", "--json", "--original-units").json[
        "prediction"
    ] == [1e4]


def test_a_failed_prediction_leaves_the_old_output(cli, write, model, small_blocks):
    small_blocks(500)
    output = write(old := "prediction,extrapolated\n1,false\n", "out.csv")
    run = cli("predict", model, write("x,g\n" + "1,a\n" * 3000 + "oops,a\n"), "-o", output)
    assert "line 3002" in run.err
    assert output.read_text() == old
    assert not list(output.parent.glob(".*"))


def test_update_merge_show_and_score(cli, tmp_path):
    table = pl.DataFrame(mixed_table(0))
    for name, rows in {"a": table[:70], "b": table[70:140], "c": table[140:]}.items():
        rows.write_csv(tmp_path / f"{name}.csv")
        cli("fit", tmp_path / f"{name}.csv", "-f", "y ~ a + g", "--save", tmp_path / name)
    assert cli("update", tmp_path / "a", tmp_path / "b.csv", "-o", tmp_path / "a").ok
    merged = cli("merge", tmp_path / "a", tmp_path / "c", "-o", tmp_path / "c", "--json").json
    assert_same_fit(merged, fitline.fit(table, "y ~ a + g"))
    assert cli("show", tmp_path / "c", "--json").json == merged
    assert cli("score", tmp_path / "c", tmp_path, "--json").json["rmse"] ** 2 == pytest.approx(
        merged["mse"]
    )
    assert "count twice" in cli("merge", tmp_path / "a", tmp_path / "a", "-o", tmp_path / "d").err


@pytest.mark.parametrize("options", [[], ["--se", "hc3", "--diagnostics"], ["--method", "sgd"]])
def test_standard_input_is_spooled_when_it_must_be(cli, options):
    piped = cli("fit", "-", "--json", *options, stdin=EXAMPLE.read_bytes()).json
    assert_same_fit(piped, cli("fit", EXAMPLE, "--json", *options).json)


@pytest.mark.parametrize(
    "options",
    [
        "--method exact --epochs 5",
        "--method gd --batch-size 5",
        "--method sgd --momentum 0.5",
        "--alpha 1",
        "--no-standardize",
        "--penalty ridge --l1-ratio 0.5",
        "--penalty ridge --epochs 5",
        "--penalty lasso --se hc3",
        "--penalty lasso --level 0.9",
        "--seed 1",
        "--sheet 1",
        "--se hc3 --cluster x",
        "--by x --diagnostics",
        "--level 95",
        "--cv 200",
    ],
)
def test_an_option_that_cannot_take_effect_is_an_error(cli, options):
    run = cli("fit", EXAMPLE, *options.split())
    assert not run.ok
    assert run.err.endswith(".")


@pytest.mark.parametrize("shared", [[], ["--epochs", 5]])
def test_options_of_different_solvers_are_both_named(cli, shared):
    assert cli("fit", EXAMPLE, "--batch-size", 4, "--momentum", 0.5, *shared).err == (
        "--batch-size is for stochastic gradient descent, and --momentum is for gradient descent. "
        "Give one of them."
    )


def test_outputs_never_overwrite_inputs(cli, write, model):
    data = write("x,g,y\n1,a,2\n2,a,3\n")
    for arguments in (
        ["fit", data, "--save"],
        ["fit", data.parent, "--report"],
        ["predict", model, data, "-o"],
        ["update", model, data, "-o"],
    ):
        assert "would be overwritten" in cli(*arguments, data).err
    assert data.read_text() == "x,g,y\n1,a,2\n2,a,3\n"


def test_users_text_cannot_steer_the_terminal(cli, write):
    name = "\x1b[31m[red]" + "long" * 30
    out = cli("fit", write(f"{name},y\n1,2\n2,3\n3,7\n4,7\n5,9\n"), "--diagnostics").out
    assert "\x1b" not in out
    assert "\\x1b[31m[red]" in out
    assert max(map(len, out.splitlines())) <= 80


def test_an_error_is_one_message_on_standard_error():
    run = subprocess.run(
        [*COMMAND, "fit", "no[1].csv"], capture_output=True, text=True, check=False
    )
    assert (run.returncode, run.stdout) == (1, "")
    assert run.stderr == "Error: Cannot read no[1].csv: No such file or directory.\n"


def test_a_terminal_sees_progress_and_ctrl_c_leaves_nothing(tmp_path):
    screen, terminal = pty.openpty()
    arguments = [
        "fit",
        EXAMPLE,
        "--learning-rate",
        "1e-9",
        "--epochs",
        "10000000",
        "--save",
        tmp_path / "m",
    ]
    with subprocess.Popen(
        [*COMMAND, *arguments], stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        shown = b""
        while b"epochs" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
    os.close(screen)
    assert process.returncode == 130
    assert not list(tmp_path.iterdir())
