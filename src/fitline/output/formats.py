"""A document of sentences and tables, as text, Markdown, LaTeX, CSV or HTML.

Any of it may be a user's text, so each format escapes whatever it would act on.
"""

import csv
import html
import io
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

lazy from rich.cells import cell_len

from fitline.base.errors import for_python, printable, require_choice

Format = Literal["text", "markdown", "latex", "csv"]
FORMATS = ["text", "markdown", "latex", "csv"]
WIDTH = 80
RUNS_IN_SPREADSHEET = r"^\s*[=+\-@]|^\t"


class Equation(NamedTuple):
    pieces: list[str]  # a line breaks only between them


class Table(NamedTuple):
    rows: list[list[str]]
    title: str = ""
    left: Sequence[int] = (0,)  # the columns of words
    headed: bool = True


class Bullets(NamedTuple):
    title: str
    sentences: Sequence[str]


Block = str | Equation | Table | Bullets


@dataclass(frozen=True)
class Document:
    blocks: Sequence[Block]
    data: Callable[[], Iterable[Sequence[object]]]  # the one table for CSV, with all its digits

    def render(self, format: str) -> str:
        require_choice("--format", format, FORMATS)
        if format == "csv":
            return _csv(self.data())
        write = {"text": _text, "markdown": _markdown, "latex": _latex}[format]
        return "\n\n".join(map(write, self._filled()))

    def in_python(self) -> Document:
        """With the options that its notes and findings name spelled as keywords."""
        blocks = list(self.blocks)
        for k, block in enumerate(blocks):
            if isinstance(block, Bullets) and block.title.startswith(("Notes", "Findings")):
                blocks[k] = Bullets(block.title, list(map(for_python, block.sentences)))
        return replace(self, blocks=blocks)

    def as_html(self) -> str:
        body = "\n".join(map(_html, self._filled()))
        return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}\n</div>'

    def _filled(self) -> Iterator[Block]:
        for block in self.blocks:
            if isinstance(block, Bullets) and not block.sentences:
                continue
            if isinstance(block, Table) and len(block.rows) <= int(block.headed):
                continue
            yield block


def paragraph(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        printable(text), WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def _text(block: Block) -> str:
    match block:
        case Equation(pieces):
            unbroken = " ".join(printable(piece).replace(" ", "\u00a0") for piece in pieces)
            return paragraph(unbroken, rest="    ").replace("\u00a0", " ")
        case Table(rows, title, left):
            parts = "\n\n".join(_aligned(part, left) for part in _narrow_parts(rows, left))
            return f"{paragraph(title)}\n{parts}" if title else parts
        case Bullets(title, sentences):
            return "\n".join([title, *(paragraph(each, "- ", "  ") for each in sentences)])
    return paragraph(block)


def _cells(text: str) -> int:
    """How many columns of a terminal a text takes."""
    if text.isascii():
        return len(text)
    return cell_len(text)


def _narrow_parts(rows: list[list[str]], left: Sequence[int]) -> list[list[list[str]]]:
    """A table of many columns, cut into several that each repeat the first."""
    rows = [[printable(cell) for cell in row] for row in rows]
    if len(rows[0]) <= 7 or len(left) > 1:
        return [rows]
    first, *others = (max(map(_cells, column)) for column in zip(*rows, strict=True))
    step = max(1, (WIDTH - min(first, 30)) // (2 + max(others)))
    return [[row[:1] + row[k : k + step] for row in rows] for k in range(1, len(rows[0]), step)]


def _aligned(rows: list[list[str]], left: Sequence[int]) -> str:
    """A first cell that would not fit gets a line of its own."""
    widths = [max(map(_cells, column)) for column in zip(*rows, strict=True)]
    room = WIDTH - sum(widths[1:]) - 2 * (len(widths) - 1)
    widths[0] = max((_cells(row[0]) for row in rows if _cells(row[0]) <= room), default=0)
    lines = []
    for row in rows:
        cells = list(row)
        if _cells(row[0]) > widths[0]:
            lines += textwrap.wrap(row[0], WIDTH)
            cells[0] = ""
        for k, width in enumerate(widths):
            padding = " " * (width - _cells(cells[k]))
            cells[k] = cells[k] + padding if k in left else padding + cells[k]
        if any(map(str.strip, cells)):
            lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def _for_markdown(text: str) -> str:
    text = re.sub(
        r"[\\`*|~$]|(?<![^\W_])_|_(?![^\W_])|^[#>\[]|(?<=\])[(\[]", r"\\\g<0>", printable(text)
    )
    return re.sub(r"<(?!1e-16\b)", "&lt;", re.sub(r"&(?=[#\w])", "&amp;", text))


def _markdown(block: Block) -> str:
    match block:
        case Equation(pieces):
            return _for_markdown(" ".join(pieces))
        case Table(rows, title, left, headed):
            cells = [[_for_markdown(cell) for cell in row] for row in rows]
            rule = [":---" if k in left else "---:" for k in range(len(rows[0]))]
            heading = cells.pop(0) if headed else [""] * len(rule)
            table = "\n".join(f"| {' | '.join(row)} |" for row in (heading, rule, *cells))
            return f"**{_for_markdown(title)}**\n\n{table}" if title else table
        case Bullets(title, sentences):
            return "\n".join(
                [f"**{title}**\n", *(f"- {_for_markdown(each)}" for each in sentences)]
            )
    return _for_markdown(block)


_LATEX = {mark: "\\" + mark for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
}


def _for_latex(text: str) -> str:
    text = printable(text).translate(str.maketrans(_LATEX)).replace("--", "-{}-")
    text = re.sub(r"(?<![^\s(])-(?=\d)", "$-$", text)
    return "{}" + text if text.startswith(("[", "*")) else text  # or they would join the \\ before


def _latex(block: Block) -> str:
    match block:
        case Equation(pieces):
            return _for_latex(" ".join(pieces))
        case Table(rows, title, left, headed):
            lines = [" & ".join(map(_for_latex, row)) + r" \\" for row in rows]
            if headed:
                lines.insert(1, r"\hline")
            sides = "".join("l" if k in left else "r" for k in range(len(rows[0])))
            lines = [
                rf"\begin{{tabular}}{{{sides}}}",
                r"\hline",
                *lines,
                r"\hline",
                r"\end{tabular}",
            ]
            return "\n".join([rf"\textbf{{{_for_latex(title)}}}", "", *lines] if title else lines)
        case Bullets(title, sentences):
            items = (rf"\item {_for_latex(each)}" for each in sentences)
            return "\n".join([rf"\textbf{{{title}}}", r"\begin{itemize}", *items, r"\end{itemize}"])
    return _for_latex(block)


def _csv(rows: Iterable[Sequence[object]]) -> str:
    def inert(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        runs = re.search(RUNS_IN_SPREADSHEET, cell) and not re.fullmatch(r"-[0-9.]+", cell)
        return printable("'" + cell if runs else cell)

    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return file.getvalue().removesuffix("\n")


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(printable(text))}</{name}>"


def _html(block: Block) -> str:
    match block:
        case Equation(pieces):
            return f"<p>{_tag('code', ' '.join(pieces))}</p>"
        case Table(rows, title, _, headed):
            lines = [_tag("caption", title)] if title else []
            for k, row in enumerate(rows):
                kind = "th" if headed and k == 0 else "td"
                lines.append(f"<tr>{''.join(_tag(kind, cell) for cell in row)}</tr>")
            return "\n".join(["<table>", *lines, "</table>"])
        case Bullets(title, sentences):
            return f"{_tag('b', title)}<ul>{''.join(_tag('li', each) for each in sentences)}</ul>"
    return _tag("p", block)
