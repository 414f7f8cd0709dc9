"""`umsd simulate`."""

from typing import Annotated

import typer

from umsd.cli.options import SEED, Out, Overwrite

commands = typer.Typer()


@commands.command()
def simulate(
    out: Out,
    preset: Annotated[str, typer.Option(help="small, or shenzhen for about 40 million trips.")] = "small",
    scale: Annotated[float, typer.Option(help="Multiplies the number of cards. The network stays the same.")] = 1,
    raw: Annotated[
        str | None, typer.Option(help="plain or tides: write fare taps and bus positions for umsd import instead.")
    ] = None,
    seed: Annotated[int, SEED] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Write a week of trips in a synthetic city."""
    if raw is None:
        from umsd_env import simulator

        folder = simulator.simulate(out, preset, scale=scale, seed=seed, overwrite=overwrite)
        typer.echo(f"Wrote a synthetic dataset to {folder}. Next: umsd run {folder} --out DIR")
    else:
        from umsd_env.simulator.raw import write_raw

        folder = write_raw(out, raw, preset, scale=scale, seed=seed, overwrite=overwrite)
        typer.echo(f"Wrote a synthetic export to {folder}, for umsd import --format {raw}.")
