"""No command destroys a file, loses an update, or counts data twice."""

import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fitline

FITLINE = f"{shlex.quote(sys.executable)} -m fitline"
TABLE = "x,y\n1,2\n2,4\n3,7\n4,8\n"
MORE = "x,y\n5,9\n6,13\n"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch, write):
    monkeypatch.chdir(tmp_path)
    write(MORE, "b.csv")
    fitline.fit(write(TABLE, "a.csv")).save("m.json")


def shell(line):
    return subprocess.run(
        line, shell=True, capture_output=True, text=True, check=False, timeout=120
    )


def rows_held():
    return fitline.load("m.json").to_dict()["n"]


WRITERS = ["fit a.csv --save", "fit a.csv --report", "predict m.json a.csv -o"]


@pytest.mark.parametrize("command", [*WRITERS, "update m.json b.csv -o", "merge m.json n.json -o"])
@pytest.mark.parametrize("content", [TABLE, '{"prediction": 3}', "x,prediction\n1,2\n", "\x89PNG"])
def test_an_output_replaces_no_other_kind_of_file(cli, write, command, content):
    fitline.fit("b.csv").save("n.json")
    path = write(content, "other")
    assert "would be lost" in cli(*command.split(), path).err
    assert path.read_text() == content


@pytest.mark.parametrize(
    "command",
    [
        *(f"{writer} out" for writer in WRITERS),
        "predict m.json a.csv --keep y --interval prediction -o out.tsv",
        "predict m.json a.csv --keep y -o out.json",
    ],
)
def test_an_output_replaces_an_empty_file_and_its_own_kind(cli, write, command):
    path = write("", command.split()[-1])
    for _ in range(2):
        before = path.stat().st_ino
        assert cli(*command.split()).ok
        assert path.stat().st_ino != before


def test_python_and_pictures_replace_no_table(cli, write):
    model = fitline.load("m.json")
    Path("m.json").write_text(json.dumps(json.loads(Path("m.json").read_text()), sort_keys=True))
    model.save("m.json")
    for call in (lambda: model.save("b.csv"), lambda: model.report("a.csv", "b.csv")):
        with pytest.raises(fitline.FitlineError, match="would be lost"):
            call()
    assert "would be lost" in cli("fit", "a.csv", "--plots", write(MORE, "p/fit.png").parent).err
    assert Path("b.csv").read_text() == Path("p/fit.png").read_text() == MORE


@pytest.mark.parametrize("streams", ["- -o p.csv < p.csv", "p.csv -o link", "p.csv >> p.csv"])
def test_what_is_being_read_is_not_written(cli, streams):
    assert cli("predict", "m.json", "a.csv", "--keep", "x", "-o", "p.csv").ok
    Path("link").hardlink_to("p.csv")
    before = Path("p.csv").read_text()
    assert "also an input" in shell(f"{FITLINE} predict m.json {streams}").stderr
    assert Path("p.csv").read_text() == before


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_writing_to_standard_output_by_name_appends(write, name):
    write("earlier\n", "log")
    shell(f"({FITLINE} predict m.json --at x=2.5 -o {name}; echo later) >> log")
    assert Path("log").read_text() == "earlier\nprediction,extrapolated\n5.25,false\nlater\n"


def test_two_updates_at_once_both_count():
    command = [sys.executable, "-m", "fitline", "update", "m.json", "-", "-o", "m.json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes) as first, subprocess.Popen(command, **pipes) as second:

        def feed(process, value):
            process.communicate(b"x,y\n" + b"%d,9\n" % value * 100_000)

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(feed, (first, second), (5, 6)))
    assert (first.returncode, second.returncode, rows_held()) == (0, 0, 200_004)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_an_update_that_fails_to_print_has_not_saved():
    assert "Cannot write" in shell(f"{FITLINE} update m.json b.csv -o m.json > /dev/full").stderr
    assert rows_held() == 4
    assert not shell(f"{FITLINE} update m.json b.csv -o m.json | true").stderr
    assert rows_held() == 6


def test_data_that_the_model_holds_needs_again(cli, write):
    assert cli("update", "m.json", "b.csv", "-o", "m.json").ok
    write("y;x\n13;6\n9;5\n", "copy.csv")
    for data in (["a.csv"], ["b.csv"], ["copy.csv"], [write("x,y\n7,7\n", "new.csv"), "a.csv"]):
        assert "--again" in cli("update", "m.json", *data, "-o", "m.json").err
    assert "--again" in cli("update", "m.json", "-", "-o", "m.json", stdin=MORE).err
    assert rows_held() == 6
    assert cli("update", "m.json", "b.csv", "-o", "m.json", "--again").ok
    assert rows_held() == 8
