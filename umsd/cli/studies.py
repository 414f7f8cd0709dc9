"""`umsd benchmark` and `umsd sensitivity`."""

import typer

commands = typer.Typer()
