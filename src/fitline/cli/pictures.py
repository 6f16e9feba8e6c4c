"""Write the pictures and the report that `fit` was asked for."""

import sys
from collections.abc import Iterable
from pathlib import Path

from matplotlib.figure import Figure

from fitline.base.errors import FitlineError, count, printable
from fitline.base.files import PICTURE, replacing
from fitline.cli.terminal import end_progress
from fitline.estimate.fit import Fit
from fitline.output.plots.canvas import as_png
from fitline.output.plots.gallery import draw
from fitline.questions.diagnostics.examine import ResidualSums
lazy from fitline.output.report.page import write_divergence, write_report


def write_pictures(fit: Fit, sums: ResidualSums, folder: Path | None, page: Path | None) -> None:
    end_progress()
    if folder is not None:
        write_figures(draw(fit, sums), folder)
    if page is not None:
        if fit.solution.descent and fit.solution.descent.diverged:
            write_divergence(fit, sums, page)
        else:
            write_report(fit, sums, page)
        print(f"Wrote {printable(str(page))}", file=sys.stderr, flush=True)


def write_figures(figures: Iterable[tuple[str, Figure]], folder: Path) -> None:
    end_progress()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FitlineError(f"Cannot make {printable(str(folder))}: {error.strerror}.") from None
    drawn = 0
    for name, figure in figures:
        with replacing(folder / f"{name}.png", PICTURE) as file:
            file.write(as_png(figure))
        drawn += 1
    print(
        f"Drew {count(drawn, 'picture')} in {printable(str(folder))}", file=sys.stderr, flush=True
    )
