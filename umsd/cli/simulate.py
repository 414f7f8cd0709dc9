"""`umsd simulate`."""

import typer

commands = typer.Typer()
