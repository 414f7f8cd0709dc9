"""This checkout's speed against another's, such as a `git worktree` of an earlier release, in one run.

python benchmarks/against.py CHECKOUT DATA [DATA ...] [--seeds 3]

The two take turns, so that a change in the machine's speed meets both. `umsd run` starts from an empty cache, after a
small run that has compiled what Python and numba keep on disk. benchmarks/env_speed.py compares the environment.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).parents[1]
ONE_PREDICTION = """
import sys, timeit, gymnasium as gym, umsd, umsd_env
agent, env = umsd.load_agent(sys.argv[1]), gym.make("UrbanMobility-v0", data=sys.argv[2])
observations = [env.reset(seed=seed)[0] for seed in range(100)]
print(min(timeit.repeat(lambda: [agent.predict(one, deterministic=True) for one in observations], number=1)) / 100)
"""
MAKE = "import gymnasium as gym, umsd_env; gym.make('UrbanMobility-v0').reset()"


def python(checkout: Path, cache: Path, *arguments: object) -> tuple[float, str]:
    """The wall-clock seconds and the output of Python with this checkout's code."""
    environment = os.environ | {"PYTHONPATH": str(checkout), "UMSD_CACHE": str(cache)}
    command, started = [sys.executable, "-P", *map(str, arguments)], time.perf_counter()
    output = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - started, output


def run(checkout: Path, data: Path, seed: int, scratch: Path) -> tuple[float, ...]:
    """The seconds that `umsd run` takes, its precision, and the held-out modularity of its weekday types."""
    out = scratch / f"{data.name}-{seed}"
    seconds, _ = python(checkout, out.with_suffix(".cache"), "-m", "umsd", "run", data, "--out", out, "--seed", seed)
    metrics = json.loads((out / "metrics.json").read_bytes())
    (types,) = (row for row in metrics["structure"]["weekday"]["scores"]["rows"] if row["method"] == "types")
    return seconds, metrics["prediction"]["umsd"]["precision"], types["held_out_modularity"]


def one_prediction(checkout: Path, data: Path, scratch: Path) -> tuple[float, ...]:
    return (float(python(checkout, scratch / "warm", "-c", ONE_PREDICTION, scratch / f"{data.name}-0", data)[1]),)


def command(checkout: Path, arguments: tuple[str, ...], scratch: Path) -> tuple[float, ...]:
    return (python(checkout, scratch / "warm", *arguments)[0],)


def print_row(work: str, rounds: list[list[tuple[float, ...]]], average: Any) -> None:
    """Each round holds both checkouts' seconds, and any scores."""
    other, this = average(rounds, axis=0)
    cells = (", ".join([f"{seconds:.3g} s", *(f"{one:.4f}" for one in scores)]) for seconds, *scores in (other, this))
    print(f"| {work} | {' | '.join(cells)} | {other[0] / this[0]:.2f} |", flush=True)


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    both = {options.checkout.resolve(): scratch / "other", HERE: scratch / "this"}
    for checkout, own in both.items():
        python(checkout, own / "warm", "-m", "umsd", "run", "--out", own / "first", "--max-steps", 2048)

    print("| Work | The other | This | Times as fast |\n|---|--:|--:|--:|")
    for data in options.data:
        rounds = [[run(checkout, data, seed, own) for checkout, own in both.items()] for seed in range(options.seeds)]
        print_row(f"`umsd run` on `{data.name}`, with precision and modularity", rounds, np.mean)
    rounds = [[one_prediction(checkout, options.data[0], own) for checkout, own in both.items()] for _ in range(3)]
    print_row("`agent.predict` on one observation", rounds, np.median)
    for name, arguments in (("`umsd --help`", ("-m", "umsd", "--help")), ("A second `gym.make`", ("-c", MAKE))):
        rounds = [[command(checkout, arguments, own) for checkout, own in both.items()] for _ in range(15)]
        print_row(name, rounds, np.median)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
