"""The look of every plot. This loads matplotlib, so a running service must not import it.

A plot shows numbers and fixed labels only. A user's text stays in the HTML, which escapes it and
has fonts for any script.
"""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure

BLUE, GREY, ORANGE, INK = "#1f5a96", "#8a94a0", "#c2570c", "#46505c"
LOOK = {
    "svg.hashsalt": "scarf",  # or element ids would differ from run to run
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebef",
    "xtick.color": INK,
    "ytick.color": INK,
    "legend.frameon": False,
}


@contextmanager
def new_figure(width: float, height: float, layout: Any = "constrained") -> Iterator[Figure]:
    with style.context(["default", LOOK]):
        yield Figure((width, height), layout=layout)


def image_address(figure: Figure) -> str:
    """An address that holds the image itself, so that a page needs no other file."""
    drawing = io.BytesIO()
    figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
