"""`umsd run`, and its steps on their own."""

import typer

commands = typer.Typer()
