"""The `umsd` command. Commands import their work when they run, so that `--help` answers at once."""

import sys

import typer

from umsd.cli import importing, simulate, steps, studies

app = typer.Typer(
    help="From smart-card trips to a map of a city's mobility types.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (steps, importing, simulate, studies):
    app.add_typer(module.commands)


def main() -> None:
    """Run the command line, turning faults that a user can mend into one line of text."""
    try:
        app()
    except (ValueError, OSError) as error:
        from umsd_env import UmsdError

        if not isinstance(error, (UmsdError, OSError)):
            raise
        sys.exit(f"Error: {error}")
