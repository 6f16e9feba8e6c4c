"""Compressed files are read whole or refused, and a refusal names the true cause."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import polars as pl
import pytest
from xopen import zstd

import fitline
from fitline import FitlineError

PACK = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
ROWS = b"".join(b"%d,%d\n" % (k, 2 * k + k % 3) for k in range(1000))
TABLE = b"x,y\n" + ROWS
SKIPPED_FRAME = b"\x50\x2a\x4d\x18\x04\0\0\0abcd"


def rows_in(path, **options):
    return fitline.fit(path, "y ~ x", **options).to_dict()["n"]


@pytest.mark.parametrize("kind", PACK)
def test_every_stream_is_read_past_any_padding(write, small_blocks, kind):
    small_blocks(1000)
    pack, padding = PACK[kind], SKIPPED_FRAME if kind == "zst" else bytes(2000)
    data = pack(TABLE) + padding + pack(b"") + pack(ROWS) + padding
    assert rows_in(write(data, "misnamed.xz")) == 2000
    assert rows_in(io.BytesIO(data)) == 2000


def test_zstd_may_start_with_a_frame_to_skip(write):
    assert rows_in(write(SKIPPED_FRAME + zstd.compress(TABLE))) == 1000


@pytest.mark.parametrize("kind", PACK)
@pytest.mark.parametrize("place", [0, 1, 2, 500])
def test_a_damaged_later_stream(write, kind, place):
    checked = {zstd.CompressionParameter.checksum_flag: 1}
    later = bytearray(zstd.compress(ROWS, options=checked) if kind == "zst" else PACK[kind](ROWS))
    later[place] ^= 1
    with pytest.raises(FitlineError, match=r"damaged|cut short"):
        rows_in(write(PACK[kind](TABLE) + bytes(later)))


@pytest.mark.parametrize("kind", PACK)
def test_a_later_stream_that_is_cut_short(write, kind):
    with pytest.raises(FitlineError, match=r"it is cut short\.$"):
        rows_in(write(PACK[kind](TABLE) + PACK[kind](ROWS)[:-20]))


@pytest.mark.parametrize("cell", ["x^2", "BZh", "BZh9", "x.1", "xڀ"])
@pytest.mark.parametrize("header", ["t;x;y\n", "BZh;x;y\n"])
def test_text_may_start_like_a_compressed_stream(write, header, cell):
    assert rows_in(write(f"{header}{cell};1,5;2\nb;2;4\nc;3;7\n"), encoding="utf-8") == 3


def zipped(*names):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, TABLE)
    return file.getvalue()


def tarred():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("a.csv")
        member.size = len(TABLE)
        archive.addfile(member, io.BytesIO(TABLE))
    return file.getvalue()


def locked():
    data = bytearray(zipped("a.csv"))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    return bytes(data)


CAUSES = {
    "'a.csv', 'b.csv', not of one table": zipped("a.csv", "b.csv"),
    "encrypted": locked(),
    "tar archive": tarred(),
    "packed twice": gzip.compress(zipped("a.csv")),
    "PDF": b"%PDF-1.7\n1 0 obj\n",
    "Feather": pl.DataFrame({"x": [1]}).write_ipc(None).getvalue(),
    "not a text table": b"\x89HDF\r\n" + bytes(range(128)) + b"\1\0\0\0\0\0\0\0" * 100,
    "not utf-16 text.*encoding=": TABLE.decode().encode("utf-16") + b"\0\xd8a\0",
}


@pytest.mark.parametrize("cause", CAUSES)
def test_what_is_not_damaged_is_not_called_so(write, cause):
    with pytest.raises(FitlineError, match=cause) as caught:
        rows_in(write(CAUSES[cause]))
    assert "damaged" not in str(caught.value).rpartition("data.csv")[2]


def test_a_failing_query_is_not_called_damaged():
    query = pl.LazyFrame({"x": ["1", "b"], "y": [1, 2]}).cast({"x": pl.Int64})
    with pytest.raises(FitlineError, match="Cannot read the data: conversion from"):
        rows_in(query)
