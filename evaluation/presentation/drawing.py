"""The look of every figure, and saving one as PNG and SVG. Nothing here touches pyplot or the user's own style."""

import base64
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.rcsetup import cycler

from umsd.evaluation.presentation.palette import GROUP_COLOURS, INK, MUTED, RULE

DPI = 150
FOOTNOTE_INCHES = 0.24
CJK_FONTS = ("Noto Sans CJK SC", "PingFang SC", "Apple SD Gothic Neo", "Microsoft YaHei", "Malgun Gothic")
"""Those that are installed supply the letters that the main font lacks."""
SETTINGS = {
    "axes.axisbelow": True,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.prop_cycle": cycler(color=GROUP_COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "font.size": 9.5,
    "grid.color": "#eceef1",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "umsd",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.color": RULE,
    "ytick.labelcolor": MUTED,
}


@contextmanager
def style() -> Iterator[None]:
    """Draw and save figures inside this block. Text stays text in it: `$x$` is no formula."""
    fonts = ["sans-serif", "DejaVu Sans", *sorted(set(CJK_FONTS) & set(get_font_names()))]
    with matplotlib.style.context(["default", SETTINGS, {"font.family": fonts}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the SVG still holds the letter
        yield


def new_figure(width: float, height: float) -> Figure:
    """A figure of this many inches that lays itself out, above the room for a footnote."""
    figure = Figure((width, height))
    figure.set_layout_engine("constrained", rect=(0, FOOTNOTE_INCHES / height, 1, 1 - FOOTNOTE_INCHES / height))
    return figure


def save_figure(figure: Figure, stem: Path, footnote: str = "") -> str:
    """Write `STEM.png` and `STEM.svg`, and return the SVG as a data URI for an `<img>`."""
    printable = "".join(filter(str.isprintable, footnote))  # XML cannot hold control characters
    figure.text(0.08, 0.07, printable, transform=figure.dpi_scale_trans, size=8, color=MUTED)
    stem.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(f"{stem}.png", dpi=DPI, pil_kwargs={"compress_level": 3})
    figure.set_layout_engine("none")  # the first save settled the layout
    svg = Path(f"{stem}.svg")
    figure.savefig(svg, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.read_bytes()).decode()
