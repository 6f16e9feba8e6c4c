"""A real scheduler and worker processes, on loopback."""

import os
import socket
import subprocess
import sys

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster, get_task_stream
from panels import panel
from truth import assert_same_fit, mixed_table

import fitline
from fitline import FitlineError

FORMULA = "y ~ a * g + b"


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, silence_logs=50, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def table():
    rare = pl.when(pl.int_range(80_000) > 79_990).then(pl.lit("east")).otherwise("g")
    return pl.DataFrame(mixed_table(0, 80_000)).with_columns(g=rare)


@pytest.fixture(scope="module")
def big(table, tmp_path_factory):
    table.write_csv(path := tmp_path_factory.mktemp("cluster") / "big.csv")
    return path


@pytest.mark.parametrize(
    "options", [{"weights": "w"}, {"se": "hc3", "diagnostics": True}, {"cluster": "h", "cv": 4}]
)
def test_byte_ranges_give_the_local_answer(client, big, options):
    found, local = (
        fitline.fit(big, FORMULA, client=c, **options).to_dict() for c in (client, None)
    )
    assert_same_fit(found, local, 1e-9 if "cluster" in options else 1e-12)
    assert "g[north]" in found["terms"]  # the baseline was seen by one worker only
    for key in local.keys() & {"cv_rmse", "durbin_watson"}:
        assert found[key] == pytest.approx(local[key], rel=1e-12)
    assert [row["line"] for row in found.get("influential", [])] == [
        row["line"] for row in local.get("influential", [])
    ]


@pytest.mark.parametrize(
    "options", [{"cluster": ["state", "site"]}, {"se": "newey-west", "time": "index"}]
)
def test_effects_instruments_and_their_errors(client, tmp_path, options):
    data = panel(0, 60_000, 9_000, 1_500).with_row_index()
    data.with_columns(firm=pl.format("f{}", "firm")).write_csv(path := tmp_path / "panel.csv")
    text = "y ~ x + g | firm + year | d ~ z1 + z2"
    found = fitline.fit(path, text, weights="w", client=client, **options)
    local = fitline.fit(data, text, weights="w", **options)
    assert_same_fit(found, local, 1e-9)
    assert found.first_stage_f == pytest.approx(local.first_stage_f)


def test_files_frames_and_groups(client, table, tmp_path):
    for k, part in enumerate(table.iter_slices(9_000)):
        part.write_parquet(tmp_path / f"{k}.parquet") if k % 2 else part.write_csv(
            tmp_path / f"{k}.csv.gz", compression="gzip"
        )
    local, frame = fitline.fit(table, FORMULA), dd.from_pandas(table.to_pandas(), npartitions=5)
    for data, where in ((tmp_path, client), (frame, client), (frame, None), (table, client)):
        assert_same_fit(fitline.fit(data, FORMULA, client=where), local)
    found = fitline.fit_groups(tmp_path, "y ~ a", by="g", client=client)
    assert_same_fit(found["east"], fitline.fit(table.filter(g="east"), "y ~ a"))


def test_quoted_line_ends_across_ranges(client, table, tmp_path):
    table.with_columns(note=pl.lit("1,2,north,no,1,9,x\n" * 3)).write_csv(
        path := tmp_path / "q.csv"
    )
    assert_same_fit(fitline.fit(path, FORMULA, client=client), fitline.fit(table, FORMULA))


def test_a_bad_cell_comes_back_with_its_place(client, big, tmp_path):
    lines = big.read_text().splitlines()
    for k in (50_000, 70_000):
        lines[k] = "oops" + lines[k]
    (path := tmp_path / "bad.csv").write_text("\n".join(lines))
    with pytest.raises(FitlineError, match=r"bad\.csv, line 50001, column 'a': 'oops"):
        fitline.fit(path, FORMULA, client=client)


def test_a_killed_worker_changes_nothing(client, table, tmp_path):
    def die_once(part, flag=tmp_path / "died"):
        if len(part) and part.index[0] == 50_000 and not flag.exists():
            flag.touch()
            os._exit(1)
        return part

    frame = dd.from_pandas(table.to_pandas(), npartitions=8)
    model = fitline.fit(frame.map_partitions(die_once, meta=frame._meta), FORMULA, client=client)
    assert (tmp_path / "died").exists()
    assert_same_fit(model, fitline.fit(table, FORMULA))


def test_the_command(cli, client, big):
    found = cli("fit", big, "-f", FORMULA, "--scheduler", client.scheduler.address, "--json").json
    assert_same_fit(found, fitline.fit(big, FORMULA))
    assert (
        "cannot run on a cluster"
        in cli("fit", big, "--method", "sgd", "--scheduler", client.scheduler.address).err
    )


def test_an_unreachable_scheduler(cli, big, monkeypatch):
    monkeypatch.setattr("fitline.passes.dask.CONNECT_SECONDS", 0.5)
    with socket.socket() as unused:  # bound, so that nobody else can be listening there
        unused.bind(("127.0.0.1", 0))
        run = cli("fit", big, "--scheduler", f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert "No Dask scheduler answers" in run.err


def logged(table, log):
    """A frame of six partitions, each of which writes the id of the process that makes it."""

    def record(part):
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return part

    frame = dd.from_pandas(table[:600].to_pandas(), npartitions=6)
    return frame.map_partitions(record, meta=frame._meta)


@pytest.mark.parametrize("se", ["classical", "hc3"])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("where", ["here", "given", "default"])
def test_a_frame_is_computed_once(client, table, tmp_path, where, shuffled, se):
    frame = logged(table, log := tmp_path / "log")
    frame = frame.shuffle("a") if shuffled else frame
    with dask.config.set(scheduler=client if where == "default" else None):
        model = fitline.fit(frame, FORMULA, se=se, client=client if where == "given" else None)
    assert_same_fit(model, fitline.fit(table[:600], FORMULA, se=se), 1e-10)
    processes = log.read_text().split()
    assert len(processes) == 6
    assert processes.count(str(os.getpid())) == (6 if where == "here" else 0)


def test_a_shuffle_does_not_rely_on_a_shared_disk(client, table):
    frame = dd.from_pandas(table[:600].to_pandas(), npartitions=3).shuffle("b")
    with get_task_stream(client) as stream:
        fitline.fit(frame, FORMULA, client=client)
    tasks = str([task["key"] for task in stream.data])
    assert "shuffle" in tasks and "diskshuffle" not in tasks


def test_update_diagnose_and_groups_use_the_client(client, table, tmp_path):
    frame, model = logged(table, log := tmp_path / "log"), fitline.fit(table[:600], FORMULA)
    assert model.update(frame, client=client).to_dict()["n"] == 2 * model.to_dict()["n"]
    model.diagnose(frame, client=client)
    fitline.fit_groups(frame, "y ~ a", by="g", client=client).update(frame, client=client)
    processes = log.read_text().split()
    assert len(processes) == 24 and str(os.getpid()) not in processes


@pytest.mark.parametrize("remote", [False, True])
def test_both_passes_see_the_same_random_rows(client, table, remote):
    frame = dd.from_pandas(table[:600].to_pandas(), npartitions=3)
    frame = frame.map_partitions(
        lambda part: part.assign(y=np.random.default_rng().normal(size=len(part))), meta=frame._meta
    )
    model = fitline.fit(frame, "y ~ 1", se="hc1", client=client if remote else None).to_dict()
    assert model["standard_errors"] == pytest.approx([model["residual_sd"] / 600**0.5])


@pytest.mark.parametrize("remote", [False, True])
def test_a_fault_in_a_frame_is_reported(client, table, remote):
    frame = dd.from_pandas(table[:600].to_pandas(), npartitions=3)
    frame = frame.map_partitions(lambda p: p["absent"] if p.index[0] else p, meta=frame._meta)
    with pytest.raises(FitlineError, match="absent"):
        fitline.fit(frame, FORMULA, client=client if remote else None)


def test_folder_keys_reach_the_workers(client, table, tmp_path):
    table.to_pandas().to_parquet(tmp_path, partition_cols=["g"])
    assert_same_fit(fitline.fit(tmp_path, FORMULA, client=client), fitline.fit(table, FORMULA))


def test_a_worker_on_another_version(cli, client, big):
    def pretend(version):
        sys.modules["fitline"].__version__ = version

    worker, ours = next(iter(client.nthreads())), fitline.__version__
    client.run(exec, "import fitline")
    client.run(pretend, "0.0.1", workers=[worker])
    try:
        with pytest.raises(FitlineError, match=f"{worker}' has fitline 0.0.1. Install .* {ours}"):
            fitline.fit(big, client=client)
        assert "has fitline 0.0.1" in cli("fit", big, "--scheduler", client.scheduler.address).err
    finally:
        client.run(pretend, ours)


@pytest.mark.parametrize("who", ["scheduler", "worker"])
def test_a_cluster_without_fitline(cli, big, who):
    script = f"""
import sys
from distributed import Client, LocalCluster
with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
    client = Client(cluster)
    run = client.run if {who == "worker"} else client.run_on_scheduler
    run(exec, "import sys; sys.modules['fitline'] = None")
    print(cluster.scheduler_address, flush=True)
    sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as cluster:
        message = cli("fit", big, "--scheduler", cluster.stdout.readline().strip()).err
    assert message.startswith(f"The {who} ") and "cannot import fitline" in message
