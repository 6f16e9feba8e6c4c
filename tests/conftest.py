import json
from dataclasses import dataclass

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from fitline import FitlineError
from fitline.cli.app import app
from fitline.summary.kernels import loops

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@dataclass
class Run:
    ok: bool
    out: str
    err: str
    both: str = ""

    @property
    def json(self):
        assert self.ok, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cli():
    """Run the command in this process. Any error but a user's fails the test."""

    def run(*args, stdin=None):
        try:
            result = CliRunner().invoke(app, list(map(str, args)), stdin, catch_exceptions=False)
        except FitlineError as error:
            return Run(False, "", error.for_command)
        return Run(result.exit_code == 0, result.stdout, result.stderr, result.output)

    return run


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Set the size of the blocks that text is cut into, so that small files have many."""

    def choose(size):
        monkeypatch.setattr("fitline.sources.text.table.BLOCK_BYTES", size)
        monkeypatch.setattr("fitline.sources.text.table.HEAD_BYTES", 512)
        monkeypatch.setattr("fitline.sources.text.records.HELD_BACK", 128)

    return choose


@pytest.fixture(params=["numpy", "compiled"])
def kernel(request, monkeypatch):
    """Run a test once as it is, and once compiled, with every table in memory counted as large."""
    if request.param == "compiled":
        monkeypatch.setattr("fitline.sources.batch.LARGE", 1)
        monkeypatch.setattr("fitline.summary.summary.LEAST_COMPILED", 1)
        monkeypatch.setattr("fitline.summary.kernels.loops.PRICES", dict.fromkeys(loops.PRICES, 0))


@pytest.fixture(autouse=True)
def _fresh_account():
    """Which loops a test meets must not depend on the tests before it."""
    loops._spent.clear()
