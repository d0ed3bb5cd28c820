"""The look of every chart, and turning one into an image."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

WIDTH = 10.0  # inches
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c564b", "#999933", "#882255"]
SHADE = "#e4e4e4"
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a user's name with dollar signs stays text
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "everlearn",
    "figure.constrained_layout.use": True,
}


@contextmanager
def styled() -> Iterator[None]:
    """Charts are built and saved inside this."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # in SVG the reader's own fonts draw it
        yield


def panels(count: int, across: int, height: float, **shared: Any) -> tuple[Figure, list[Any]]:
    """A figure with `count` panels, each `height` inches high, and room for a legend."""
    across = min(across, count)
    down = -(-count // across)
    figure = Figure((WIDTH, down * height + 0.7))
    grid = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for spare in range(count, len(grid)):
        grid[spare].remove()
        grid[spare - across].tick_params(labelbottom=True)
    return figure, grid[:count]


def legend(figure: Figure, handles: dict[str, Any]) -> None:
    """One legend above all panels."""
    figure.legend(list(handles.values()), list(handles), loc="outside upper center", ncols=min(len(handles), 6))


def image(figure: Figure, form: str) -> bytes:
    """The figure as "png" or "svg"."""
    buffer = io.BytesIO()
    bare = dict.fromkeys(("Creator", "Date", "Format", "Type") if form == "svg" else ())
    with styled():
        figure.savefig(buffer, format=form, dpi=130, metadata=bare)
    return buffer.getvalue()
