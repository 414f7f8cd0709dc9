"""The `umsd` command. Commands import their work when they run, so that `--help` answers at once."""

import io
import os
import sys

import typer

from umsd.cli import download, importing, predict, simulate, steps, studies
from umsd.garbage import collect_seldom

app = typer.Typer(
    help="From smart-card trips to a map of a city's mobility types.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (steps, predict, importing, download, simulate, studies):
    app.add_typer(module.commands)


@app.callback()
def _keep_caches_together() -> None:
    from umsd_env._shared.cache import cache_root

    for variable, name in (("MPLCONFIGDIR", "matplotlib"), ("TORCHINDUCTOR_CACHE_DIR", "torch")):
        os.environ.setdefault(variable, str(cache_root() / name))


def main() -> None:
    """Run the command line, turning faults that a user can mend into one line of text."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a stop's name may not fit the terminal's encoding
    collect_seldom()
    try:
        app()
    except (ValueError, OSError) as error:
        from umsd_env import UmsdError

        if not isinstance(error, (UmsdError, OSError)):
            raise
        sys.exit(f"Error: {error}")
