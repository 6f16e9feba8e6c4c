"""The compiler's cache, on a copy of the package that can be edited."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fitline

LOOP = """
from fitline.base.factor import FACTOR
from fitline.summary.kernels.jit import jit

@jit
def inner(x):
    return FACTOR * x

@jit
def outer(x):
    return inner(x) + 1
"""
RUN = "from fitline.summary.loop import outer; print(outer(10), len(outer.stats.cache_hits))"
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0));"


@pytest.fixture
def package(tmp_path):
    unwanted = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(Path(fitline.__file__).parent, tmp_path / "fitline", ignore=unwanted)
    (copy / "summary/loop.py").write_text(LOOP)
    (copy / "base/factor.py").write_text("FACTOR = 2")
    return copy


def run(package, before=""):
    """The loop's answer, and whether it came from the cache. There is no home to write in."""
    nowhere = str(package / "__init__.py")
    places = {"HOME": nowhere, "XDG_CACHE_HOME": nowhere, "NUMBA_CACHE_DIR": ""}
    done = subprocess.run(
        [sys.executable, "-B", "-c", before + RUN],
        cwd=package.parent,
        env=os.environ | places,
        capture_output=True,
        text=True,
        check=False,
    )
    assert not done.stderr
    answer, hits = map(int, done.stdout.split())
    return answer, bool(hits)


def test_a_change_in_another_file_is_noticed(package):
    assert [run(package), run(package)] == [(21, False), (21, True)]
    (package / "base/factor.py").write_text("FACTOR = 3")
    assert run(package) == (31, False)
    assert len(list(package.rglob("*.nbi"))) == 2  # the outdated files are gone


def test_a_damaged_cache_heals(package):
    run(package)
    for pattern in ("*.nbi", "*.nbc"):
        for path in package.rglob(pattern):
            path.write_bytes(path.read_bytes()[:40])
        assert [run(package), run(package)] == [(21, False), (21, True)]


def test_a_cache_that_cannot_be_mended(package):
    run(package)
    for path in list(package.rglob("*.nbi")):
        path.unlink()
        path.mkdir()
    assert run(package) == (21, False)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_disk(package):
    assert run(package, FULL_DISK) == (21, False)


def test_no_folder_can_be_written(package):
    (package / "summary/__pycache__").touch()
    assert run(package) == (21, False)
