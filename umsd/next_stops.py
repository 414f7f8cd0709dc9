"""`umsd.predict`: each card's likeliest next stops after its last visit."""

from collections.abc import Iterator
from pathlib import Path
from typing import overload

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from umsd.agents.dqn import GraphDQN, load_agent
from umsd.result import Run
from umsd_env._shared.errors import UmsdError
from umsd_env._shared.files import UserPath, kept_as_text, scratch_folder, user_path
from umsd_env._shared.progress import track
from umsd_env.data import Dataset, DataSource, load_dataset
from umsd_env.graph import VisitGraph

TOP = 5
CARDS_AT_ONCE = 100_000
COLUMNS = pa.schema(
    {"card_id": pa.large_string(), "rank": pa.int64(), "stop_id": pa.large_string(), "probability": pa.float64()}
)

AgentSource = Run | GraphDQN | UserPath


@overload
def predict(run: AgentSource, data: DataSource, *, top: int = TOP) -> pd.DataFrame: ...
@overload
def predict(run: AgentSource, data: DataSource, out: UserPath, *, top: int = TOP, overwrite: bool = False) -> Path: ...
def predict(
    run: AgentSource, data: DataSource, out: UserPath | None = None, *, top: int = TOP, overwrite: bool = False
) -> pd.DataFrame | Path:
    """A table of `card_id`, `rank`, `stop_id` and `probability`, with `top` rows for each card.

    Args:
        run: A run or its folder, or an agent. `data` may be a later dataset of the same city.
        out: Write a CSV file here and return its path. It holds card ids, so only its owner can read it.
    """
    if top < 1:
        raise UmsdError(f"top must be at least 1; got {top}.")
    path = None if out is None else _checked_path(out, overwrite)
    agent = run if isinstance(run, GraphDQN) else run.agent if isinstance(run, Run) else load_agent(run)
    if agent.target_time:
        raise UmsdError("This agent must be told when the next visit happens, which is unknown after a card's last.")
    dataset = load_dataset(data)
    if not dataset.n_real_cards:
        raise UmsdError(f"{dataset.name} has no cards to predict for.")
    agent, card_ids, stop_ids = agent.for_stops(dataset), dataset.card_ids(), dataset.stops.ids
    card_ids, stop_ids = (pd.Series(ids, dtype="string") for ids in (card_ids, stop_ids))
    if path is None:
        return pa.concat_tables(_tables(agent, dataset, card_ids, stop_ids, top)).to_pandas()

    with scratch_folder(path.parent) as scratch:
        partial = scratch / path.name
        partial.touch(mode=0o600)
        with csv.CSVWriter(partial, COLUMNS, write_options=csv.WriteOptions(quoting_header="none")) as writer:
            for table in _tables(agent, dataset, kept_as_text(card_ids), kept_as_text(stop_ids), top):
                writer.write_table(table)
        partial.replace(path)
    return path


def _checked_path(out: UserPath, overwrite: bool) -> Path:
    path = user_path(out).resolve()
    if path.is_dir() or path.suffix.lower() != ".csv":
        raise UmsdError(f"The predictions go into one CSV file, such as next_stops.csv; got {out}.")
    for folder in path.parents:
        if (folder / "run.json").exists() or (folder / "agent.json").exists():
            raise UmsdError(
                f"The predictions hold card ids, so they cannot go into {folder}, which holds results that are meant"
                " for sharing. Choose a file outside it."
            )
    if path.exists() and not overwrite:
        raise UmsdError(f"{path} exists. Choose another file, or pass --overwrite.")
    return path


def _tables(
    agent: GraphDQN, dataset: Dataset, card_ids: pd.Series, stop_ids: pd.Series, top: int
) -> Iterator[pa.Table]:
    """The predictions, a block of cards at a time. Rows without a card come after all the cards, and get none."""
    graph, cards, stops = (
        VisitGraph(dataset),
        pa.array(card_ids, pa.large_string()),
        pa.array(stop_ids, pa.large_string()),
    )
    last_visits = graph.card_offsets[1 : dataset.n_real_cards + 1] - 1
    for first in track(range(0, len(last_visits), CARDS_AT_ONCE), "Predicting"):
        positions = last_visits[first : first + CARDS_AT_ONCE]
        order = np.argsort(graph.stop[positions], kind="stable")  # cards at one stop share their distances
        best, chances = (found[np.argsort(order)] for found in agent.likeliest(graph.observe(positions[order]), top))
        card, rank = np.divmod(np.arange(best.size), best.shape[1])
        columns = [cards.take(first + card), rank + 1, stops.take(best.ravel()), chances.ravel().round(5)]
        yield pa.table(columns, schema=COLUMNS)
