"""Clusters, types and roles for every period, with the evidence for them."""

from dataclasses import replace

import numpy as np

from umsd.agents.dqn import GraphDQN
from umsd.agents.dqn.running import one_thread
from umsd.evaluation.structure.baselines.classic import controls, most_modular
from umsd.evaluation.structure.group_count import best_counts, choose_count
from umsd.evaluation.structure.matching import confidence, disagreement, keep_numbers
from umsd.evaluation.structure.merged_areas import MergedAreas
from umsd.evaluation.structure.result import GROUPING_FIELDS, Grouping, PeriodStructure, Structure
from umsd.evaluation.structure.riders import Finder, Riders
from umsd.evaluation.structure.settings import DiscoverySettings
from umsd.evaluation.structure.threads import one_blas_thread
from umsd.evaluation.structure.types import TypeFinder
from umsd.evaluation.structure.validation import MIN_STOPS, Halving, holds_up, score_table, usable_halvings
from umsd.training.embeddings import DIMENSIONS
from umsd_env._shared.arrays import NONE, Array, look_up
from umsd_env._shared.progress import track
from umsd_env.areas import Areas
from umsd_env.data import Dataset

HALVINGS = ((200_000, 1500, 3), (2_000_000, 1500, 2))
"""Up to so many rows and areas, the riders are halved so often, and past them once: the scores vary less."""


@one_thread()
@one_blas_thread()
def discover(
    agent: GraphDQN | None, dataset: Dataset, areas: Areas, settings: DiscoverySettings | None = None, seed: int = 0
) -> Structure:
    """Find each period's clusters, types and roles, and check them on halves of the riders.

    The map's embeddings go on learning from the agent's. Without an agent, as for counts, they start at random.
    """
    settings = settings or DiscoverySettings()
    if agent is not None:
        agent.check_stops(dataset)
    start = None if agent is None else agent.stop_embeddings()
    everyone = Riders.everyone(dataset, areas, seed, settings.min_cards, start)
    n_pairs = next((n for rows, size, n in HALVINGS if len(dataset.trips) <= rows and len(areas) <= size), 1)
    pairs = [Riders.halves(dataset, areas, seed + i, settings.min_cards) for i in range(n_pairs)]

    periods = settings.periods_for(dataset)
    merged = {period.name: everyone.during(period) for period in periods}
    finders = {name: everyone.finders(merged[name]) for name in track(merged, "Learning") if len(merged[name]) > 1}
    counts = _candidate_counts(finders, settings.n_types)
    found: list[PeriodStructure] = []
    for period in track(periods, "Checking on halves"):
        name, halvings = period.name, usable_halvings(pairs, period)
        result = _without_groups(merged[name])
        if name in finders and halvings:
            result = _with_groups(result, finders[name], counts[name], halvings, found)
        found.append(result)
    return Structure(tuple(found), dataset.stops.ids, areas.ids)


def _candidate_counts(
    finders: dict[str, dict[str, Finder]], n_types: int | None
) -> dict[str, dict[str, tuple[int, int]]]:
    """By period and kind, the number of groups that all periods have in common and the period's own best."""
    counts: dict[str, dict[str, tuple[int, int]]] = {name: {} for name in finders}
    for kind in next(iter(finders.values()), {}):
        if kind == "types" and n_types:
            common, own = n_types, dict.fromkeys(finders, n_types)
        else:
            common, own = best_counts({name: finders[name][kind] for name in finders})
        for name in finders:
            counts[name][kind] = common, own[name]
    return counts


def _without_groups(merged: MergedAreas) -> PeriodStructure:
    usage, n_areas = merged.usage, len(merged.areas)
    n_stops = len(usage.dataset.stops)
    none = Grouping.empty(n_areas, n_stops)
    return PeriodStructure(
        period=usage.period,
        problem=_problem(merged),
        n_trips=usage.n_trips,
        n_cards=usage.n_cards,
        merged_area=merged.of_area,
        cards=np.where(merged.of_area == NONE, 0, merged.cards),
        has_trips=usage.stop_cards > 0,
        clusters=none,
        types=none,
        roles=none,
        stop_embeddings=np.full((n_stops, DIMENSIONS), np.nan, np.float32),
        area_embeddings=np.full((n_areas, DIMENSIONS), np.nan, np.float32),
        scores=None,
    )


def _with_groups(
    result: PeriodStructure,
    finders: dict[str, Finder],
    candidates: dict[str, tuple[int, int]],
    halvings: list[Halving],
    earlier: list[PeriodStructure],
) -> PeriodStructure:
    """Draw the map, then have each half make as many groups as it shows."""
    type_finder = finders["types"]
    assert isinstance(type_finder, TypeFinder)
    merged, stop_area = type_finder.merged, type_finder.merged.areas.stop_area
    shown = {kind: finders[kind].groups(choose_count(kind, *candidates[kind], halvings)) for kind in finders}
    counts = {kind: len(np.unique(labels)) for kind, labels in shown.items()}
    best_possible = look_up(most_modular(merged, shown["types"], type_finder.seed), merged.of_stop)
    by_method = [[groups_with_controls(half, counts) for half in halving.finders] for halving in halvings]
    scores = score_table(halvings, by_method, best_possible)

    groupings = dict.fromkeys(GROUPING_FIELDS, result.roles)
    for kind, count in counts.items():
        before = (getattr(period, kind) for period in earlier)
        labels = keep_numbers(look_up(shown[kind], merged.of_area), [one.area for one in before if one.has_structure])
        pairs = [halving.area_groups(kind, count) for halving in halvings]
        groupings[kind] = Grouping(
            area=labels,
            stop=look_up(labels, stop_area),
            confidence=confidence(labels, [half for pair in pairs for half in pair]),
            has_structure=holds_up(kind, count, halvings, scores),
            halves_differ=float(np.mean([disagreement(*pair) for pair in pairs])),
        )
    well_known = merged.usage.stop_cards >= merged.min_cards
    return replace(
        result,
        problem=None,
        clusters=_clusters(look_up(type_finder.clusters, merged.of_area), groupings["types"], stop_area),
        types=groupings["types"],
        roles=groupings["roles"],
        stop_embeddings=np.where(well_known[:, None], type_finder.stop_vectors, np.nan),
        area_embeddings=look_up(type_finder.area_vectors.astype(np.float32), merged.of_area, np.nan),
        scores=scores,
    )


def groups_with_controls(finders: dict[str, Finder], counts: dict[str, int]) -> dict[str, Array]:
    """One half's types and roles and those of the quick rivals, by method."""
    ours = {kind: finder.groups(counts[kind]) for kind, finder in finders.items()}
    return ours | controls(finders["types"].merged, counts, finders["types"].seed)


def _clusters(labels: Array, types: Grouping, stop_area: Array) -> Grouping:
    """The areas' clusters, numbered in the order of their types."""
    grouped = labels != NONE
    labels[grouped] = np.unique((types.area * len(labels) + labels)[grouped], return_inverse=True)[1]
    return Grouping(labels, look_up(labels, stop_area), np.full(len(labels), np.nan), types.has_structure)


def _problem(merged: MergedAreas) -> str:
    if merged.usage.n_trips == 0:
        return "No trip falls in this period."
    riders = "cards" if merged.usage.dataset.n_real_cards else "trips"
    return (
        f"Groups are checked on each half of the {riders}, which takes {MIN_STOPS} stops in two or more areas that"
        f" {merged.min_cards} {riders} of either half use. This period has fewer."
    )
