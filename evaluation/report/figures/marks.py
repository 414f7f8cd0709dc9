"""Marks that several figures share."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from umsd.evaluation.presentation.drawing import DPI
from umsd.evaluation.presentation.palette import MUTED, colour, text_on

TITLE_INCHES = 0.72


def titled_figure(width: float, height: float, title: str, subtitle: str) -> Figure:
    """A figure with its heading in the top `TITLE_INCHES`. Place axes with `add_axes`: a layout engine takes long."""
    figure = Figure((width, height), DPI)
    figure.text(0.08, height - 0.26, title, transform=figure.dpi_scale_trans, size=12.5, weight="bold")
    figure.text(0.08, height - 0.48, subtitle, transform=figure.dpi_scale_trans, color=MUTED)
    return figure


def add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Axes at a place given in inches."""
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def add_canvas(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Like `add_axes`, without frame or ticks."""
    axes = add_axes(figure, left, bottom, width, height)
    axes.set_axis_off()
    return axes


def badge(axes: Axes, x: float, y: float, number: int, size: float = 9) -> None:
    """A group's number on its colour, so that colour is never the only cue."""
    fill = colour(number)
    box = {"boxstyle": "circle,pad=0.3", "facecolor": fill, "edgecolor": "white", "linewidth": 1.2}
    axes.text(x, y, str(number + 1), ha="center", va="center", size=size, weight="bold", color=text_on(fill), bbox=box)
