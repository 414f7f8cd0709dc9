"""Rendering offline HTML pages, in which users' text stays text."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from umsd.evaluation.report import formats, palette

HERE = Path(__file__).parent
FILTERS = (
    formats.clock,
    formats.count,
    formats.counted,
    formats.decimal,
    formats.distance,
    formats.duration,
    formats.percent,
    formats.words,
    palette.colour,
    palette.text_on,
)


def render(template: Path, **values: Any) -> str:
    """Fill a template. It may extend `base.html`, use `FILTERS`, and `inline` this package's scripts and styles."""
    environment = Environment(
        loader=FileSystemLoader([template.parent, HERE / "assets"]),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters.update({function.__name__: function for function in FILTERS})
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template(template.name).render(inline=_inline, palette=palette, **values)


def _inline(name: str) -> Markup:
    return Markup((HERE / name).read_text(encoding="utf-8"))
