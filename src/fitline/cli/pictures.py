"""Write the pictures and the report that `fit` was asked for."""

import sys
from pathlib import Path

from fitline.base.errors import FitlineError, count, printable
from fitline.base.files import replacing
from fitline.cli.terminal import end_progress
from fitline.fitted import Fitted
from fitline.plots.canvas import as_png
from fitline.plots.gallery import draw
from fitline.residuals.examine import Examination


def write_pictures(
    fitted: Fitted, examination: Examination, folder: Path | None, page: Path | None
) -> None:
    end_progress()
    if folder is not None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FitlineError(f"Cannot make {printable(str(folder))}: {error.strerror}.") from None
        drawn = 0
        for name, figure in draw(fitted, examination):
            with replacing(folder / f"{name}.png") as file:
                drawn += bool(file.write(as_png(figure)))
        print(
            f"Drew {count(drawn, 'picture')} in {printable(str(folder))}",
            file=sys.stderr,
            flush=True,
        )
    if page is not None:
        from fitline.report.page import write_report

        write_report(fitted, examination, page)
        print(f"Wrote {printable(str(page))}", file=sys.stderr, flush=True)
