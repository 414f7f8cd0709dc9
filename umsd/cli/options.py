"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[Path | None, typer.Argument(help="A dataset folder. The default is the built-in synthetic city.")]
Out = Annotated[Path, typer.Option(help="The folder to write to.")]
SEED = typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same result.")
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace results that are already in the folder.")]
