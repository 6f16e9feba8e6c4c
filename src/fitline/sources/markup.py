"""What calamine does not tell of a sheet, or only at a cost: extent, percentages and merges."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any
from xml.etree import ElementTree

from fitline.base import limits
from fitline.base.errors import FitlineError, printable

Place = tuple[int, int]  # a row and a column, from 0
CHUNK_BYTES = 2**20
# The start tag of a cell that is not empty, and its address.
CELL = re.compile(rb'<(?:\w+:)?c\b(?=[^>]*?\br="([A-Z]{1,3})([0-9]+)")([^>]*)(?<!/)>')
DIMENSION = re.compile(rb'dimension ref="[A-Z]+[0-9]+:([A-Z]{1,3})([0-9]+)"')
MERGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})([0-9]+):([A-Z]{1,3})([0-9]+)"')
BUILT_IN_PERCENTAGES = {"9", "10"}


def letters(position: int) -> str:
    quotient, remainder = divmod(position, 26)
    return (letters(quotient - 1) if quotient else "") + chr(ord("A") + remainder)


def _position(column: bytes) -> int:
    return sum((letter - 64) * 26**k for k, letter in enumerate(reversed(column))) - 1


class Markup:
    """The XML of an xlsx or ods workbook. Of any other, this tells nothing."""

    def __init__(self, file: IO[bytes]) -> None:
        self._archive = zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None
        self._parts = self._archive.namelist() if self._archive else []
        links = self._find("xl/_rels/workbook.xml.rels", "{*}Relationship")
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        self._sheets = {
            sheet.get("name"): "xl/" + targets[_get(sheet, "id")].lstrip("/").removeprefix("xl/")
            for sheet in self._find("xl/workbook.xml", "{*}sheets/{*}sheet")
        }
        self.is_xml = bool(self._sheets) or "content.xml" in self._parts

    def _find(self, part: str, path: str) -> list[ElementTree.Element]:
        if self._archive is None or part not in self._parts:
            return []
        return ElementTree.fromstring(self._archive.read(part)).findall(path)

    def _chunks(self, part: str | None) -> Iterator[bytes]:
        """Each ends with a whole tag."""
        if self._archive is None or part not in self._parts:
            return
        rest = b""
        with self._archive.open(part) as file:
            while data := file.read(CHUNK_BYTES):
                whole, end, after = data.rpartition(b">")
                yield rest + whole + end
                rest = after

    def _is_compact(self, sheet: str) -> bool:
        """Whether a sheet that would be slow to scan declares a modest extent."""
        start = next(self._chunks(self._sheets.get(sheet)), b"")
        declared = DIMENSION.search(start) if len(start) > 2**16 else None
        if declared is None:
            return False
        return int(declared[2]) * (_position(declared[1]) + 1) <= limits.EMPTY_CELLS

    def refuse_stray_cells(self, sheet: str, label: str) -> None:
        """calamine takes memory for every cell up to the last, however few hold anything."""
        if self._is_compact(sheet):
            return
        filled, bottom, right = 0, (0, 0), (0, 0)  # the lowest cell's row first, the other's column
        for chunk in self._chunks(self._sheets.get(sheet)):
            if cells := CELL.findall(chunk):
                filled += len(cells)
                bottom = int(cells[-1][1]), _position(cells[-1][0])
                rows = {column: row for column, row, _ in cells}
                right = max(right, *((_position(column), int(row)) for column, row in rows.items()))
        if bottom[0] * (right[0] + 1) > limits.EMPTY_CELLS + 10 * filled:
            far = dict.fromkeys(
                [f"{letters(bottom[1])}{bottom[0]}", f"{letters(right[0])}{right[1]}"]
            )
            raise FitlineError(
                f"{printable(label)} reaches as far as cell {' and '.join(far)}, but only "
                f"{filled:,} of its cells hold anything. Delete what lies outside the table."
            )

    def percentages(self, sheet: str) -> list[Place]:
        """The cells, among the first, that show a number as a percentage."""
        formats = BUILT_IN_PERCENTAGES | {
            each.get("numFmtId", "")
            for each in self._find("xl/styles.xml", "{*}numFmts/{*}numFmt")
            if "%" in re.sub(r'"[^"]*"|[\\_*].', "", each.get("formatCode", ""))
        }
        styles = enumerate(self._find("xl/styles.xml", "{*}cellXfs/{*}xf"))
        wanted = "|".join(str(k) for k, style in styles if style.get("numFmtId") in formats)
        if not wanted:
            return []
        styled = re.compile(f' s="(?:{wanted})"'.encode())
        cells = CELL.findall(next(self._chunks(self._sheets.get(sheet)), b""))
        return [
            (int(row) - 1, _position(column)) for column, row, tag in cells if styled.search(tag)
        ]

    def merges(self, sheet: str) -> list[tuple[Place, Place]]:
        """The first and the last cell of each merged range."""
        if sheet not in self._sheets:
            return list(self._ods_merges(sheet))
        return [
            ((int(top) - 1, _position(left)), (int(bottom) - 1, _position(right)))
            for chunk in self._chunks(self._sheets[sheet])
            for left, top, right, bottom in MERGE.findall(chunk)
        ]

    def _ods_merges(self, sheet: str) -> Iterator[tuple[Place, Place]]:
        if not any(
            re.search(rb'rows-spanned="(?!1")', each) for each in self._chunks("content.xml")
        ):
            return
        tables = self._find("content.xml", ".//{*}table")
        top = 0
        for row in next(t for t in tables if _get(t, "name") == sheet).iterfind(".//{*}table-row"):
            left = 0
            for cell in row:
                if (height := int(_get(cell, "number-rows-spanned") or 1)) > 1:
                    yield (top, left), (top + height - 1, left)
                left += int(_get(cell, "number-columns-repeated") or 1)
            top += int(_get(row, "number-rows-repeated") or 1)


def _get(element: ElementTree.Element, name: str) -> Any:
    """An attribute, in whatever namespace."""
    return next((value for key, value in element.items() if key.endswith("}" + name)), None)
