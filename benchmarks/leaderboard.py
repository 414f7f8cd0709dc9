"""Run what the leaderboard in docs/benchmarks.md lacks, and refresh its tables.

python benchmarks/leaderboard.py OUT [--agents A,B] [--datasets A,B] [--jobs N] [--tables-only]

The real datasets are the folders in $UMSD_DATA. Each dataset's runs are kept in OUT/DATASET.
"""

import argparse
import os
import re
from pathlib import Path

from umsd.agents.settings import AGENTS
from umsd.evaluation.benchmark import benchmark

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
DATASETS = ("mibici", "foursquare_nyc", "hwaseong", "built_in")
ENTERED = (*AGENTS, "popularity", "frequency", "markov", "lightgbm", "ppo", "dqn", "gru", "graphtul")
SEEDS = 3
SECONDS = 20


def tables(folder: Path) -> str:
    """The benchmark's own table of scores, less the IQM (the mean, with three seeds) and with the training time."""
    page = (folder / "leaderboard.md").read_text(encoding="utf-8")
    scores, costs = (_rows(page, title) for title in ("Scores", "Time and memory"))
    iqm, seconds = scores[0].index("IQM"), costs[0].index("Training, CPU s")
    rows = [[*row[:iqm], *row[iqm + 1 :], cost[seconds]] for row, cost in zip(scores, costs, strict=True)]
    targets = re.findall(r"([\d,]+) targets of the test split", page)[0]
    data_hash = re.findall(r"Data hash (\w{12})", page)[0]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"{targets} test targets; data hash `{data_hash}`.\n\n{table}"


def _rows(page: str, title: str) -> list[list[str]]:
    table = page.split(f"## {title}\n\n")[1].split("\n\n")[0]
    return [line[2:-2].split(" | ") for line in table.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--agents", default=",".join(ENTERED))
    parser.add_argument("--datasets", default=",".join(DATASETS))
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--tables-only", action="store_true", help="Run nothing; copy what OUT holds.")
    options = parser.parse_args()
    for name in options.datasets.split(","):
        folder = options.out / name
        if not options.tables_only:
            data = None if name == "built_in" else Path(os.environ["UMSD_DATA"], name)
            print(benchmark(data, options.agents, out=folder, seeds=SEEDS, seconds=SECONDS, jobs=options.jobs))
        before, opening, rest = PAGE.read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
        PAGE.write_text(f"{before}{opening}{tables(folder)}\n{rest[rest.index('<!-- end -->') :]}", encoding="utf-8")


if __name__ == "__main__":
    main()
