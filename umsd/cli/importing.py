"""`umsd import` and `umsd network`."""

import typer

commands = typer.Typer()
