"""A figure as part of the page: its text is the reader's own font, and its colours the page's."""

import re

import matplotlib as mpl
from markupsafe import Markup
from matplotlib.figure import Figure

from fitline.output.plots.canvas import INK, MUTED, RULE, saved

CLOUD_DPI = 150
VARIABLES = {INK: "var(--ink)", MUTED: "var(--muted)", RULE: "var(--rule)"}


def inline(figure: Figure, name: str) -> Markup:
    """Without its heading, which the page gives. Matplotlib has escaped all the text."""
    (heading,) = figure.texts
    heading.set_visible(False)
    cut = 72 * figure.get_figheight() * (1 - figure.axes[0].get_position().y1)
    cut -= 22 if figure.axes[0].get_ylabel() else 4
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": name, "svg.image_inline": True}):
        svg = saved(figure, format="svg", dpi=CLOUD_DPI, transparent=True).decode()
    body = svg[svg.index('<g id="figure_1">') : svg.rindex("</svg>")]
    width, height = 72 * figure.get_size_inches()
    opening = Markup(
        '<svg class="plot" viewBox="0 {:.1f} {:.1f} {:.1f}" role="img" aria-label="{}">'
    )
    label = heading.get_text().replace("\n", " ")
    body = re.sub(r"<[^>]*>(\n *)?", lambda tag: _restyled(tag[0]), body)
    return opening.format(cut, width, height - cut, label) + Markup(f"{body}</svg>")


def _restyled(tag: str) -> str:
    if tag.startswith("<image"):
        return re.sub(r' id="\w+"', "", tag.strip())
    tag = re.sub(r'^<g id="[^"]*"', "<g", " ".join(tag.split()))  # each picture has the same ones
    tag = re.sub(r'font-family: [^;"]*;? ?', "", tag)
    tag = re.sub(r"(\.\d\d)\d+", r"\1", tag) if "scale(" not in tag else tag
    return re.sub("#[0-9a-f]{6}", lambda colour: VARIABLES.get(colour[0], colour[0]), tag)
