"""Our types and roles beside other methods and other embeddings, all fitted afresh on each half of the riders."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec

import numpy as np

from umsd.agents.dqn.running import one_thread
from umsd.agents.extractor.diffusion import Diffusion
from umsd.agents.settings import AgentSettings
from umsd.evaluation.structure.baselines import classic
from umsd.evaluation.structure.baselines.autoencoders import graph_encoder, joint_embedding
from umsd.evaluation.structure.discovery import groups_with_controls
from umsd.evaluation.structure.group_count import best_counts
from umsd.evaluation.structure.merged_areas import MergedAreas
from umsd.evaluation.structure.result import MethodScore, ScoreTable, Structure
from umsd.evaluation.structure.riders import Finder, Riders
from umsd.evaluation.structure.threads import one_blas_thread
from umsd.evaluation.structure.types import TypeFinder
from umsd.evaluation.structure.validation import LABELS, Halving, score_table, usable_halvings
from umsd.training.embeddings import DIMENSIONS, SharedEmbeddings, as_they_stand
from umsd.training.start import start_vectors
from umsd_env._shared.arrays import Array
from umsd_env._shared.errors import UmsdError, install_advice
from umsd_env._shared.progress import console, track
from umsd_env.areas import Areas, build_areas
from umsd_env.data import ALL, DEFAULT_PERIODS, Dataset

MAX_LOUVAIN_LINKS = 2_000_000
MAX_COMBO_AREAS = 4000
MAX_GRAPH_ENCODER_AREAS = 12_000
"""Past these sizes the methods take several GB."""
PLAIN_STRENGTH = 0.2
"""The pull that suits plain smoothing best."""


@one_thread()
@one_blas_thread()
def compare(
    structure: Structure,
    dataset: Dataset,
    areas: Areas,
    seed: int = 0,
    halvings: int = 1,
    methods: Collection[str] = tuple(LABELS),
) -> dict[str, ScoreTable]:
    """Score the methods on the same areas, for each period of the structure that has groups.

    Args:
        halvings: How many random halvings to average over. They take the seeds from `seed` up.
        methods: Keys of `LABELS`. Types, roles and the quick controls are always scored.
    """
    if halvings < 1:
        raise UmsdError(f"A comparison takes one or more halvings; got {halvings}.")
    if "combo" in methods and not find_spec("pycombo"):
        console().print(f"Combo is left out, since it is not installed. {install_advice('combo')}")
        methods = set(methods) - {"combo"}
    pairs = [Riders.halves(dataset, areas, seed + i) for i in range(halvings)]
    fitted = {half: Methods(half, methods) for pair in pairs for half in pair}
    tables = {}
    for found in track(structure.periods, "Comparing methods"):
        if found.scores and (usable := usable_halvings(pairs, found.period)):
            counts = {kind: len(getattr(found, kind).numbers) for kind in usable[0].finders[0]}
            labels = [
                [fitted[half].groups(ours, counts) for half, ours in zip(halving.riders, halving.finders, strict=True)]
                for halving in usable
            ]
            tables[found.period.name] = replace(score_table(usable, labels), ceiling=found.scores.ceiling)
    return tables


@dataclass(frozen=True, eq=False)
class Methods:
    """The wanted methods, for one set of riders. What serves all periods is learned once, when first needed."""

    riders: Riders
    wanted: Collection[str]

    def groups(self, ours: dict[str, Finder], counts: dict[str, int]) -> dict[str, Array]:
        """Each method's group for each merged area. Ours and their variants make as many as `counts` says."""
        riders, merged, seed = self.riders, ours["types"].merged, self.riders.seed
        variants = {name: riders.type_finder(merged, learned) for name, learned in self._other_diffusions.items()}
        for name, vectors in self._fixed_vectors.items():
            variants[name] = TypeFinder(merged, as_they_stand(vectors, merged.usage.traffic), seed)
        if "no_rcc" in self.wanted and len(merged) <= MAX_COMBO_AREAS:
            variants["no_rcc"] = _WithoutRCC(merged, riders.embeddings.during(merged.usage.moves.damped), seed)
        found = {name: finder.groups(counts["types"]) for name, finder in variants.items()}
        return found | self._on_flows(merged) | groups_with_controls(ours, counts)

    def _on_flows(self, merged: MergedAreas) -> dict[str, Array]:
        """The methods that read the flows themselves. Each chooses its own number of groups."""
        (used, stops), moves, seed = classic.in_use(merged), merged.usage.moves, self.riders.seed
        trips = classic.between(stops, moves.trips)
        rivals: dict[str, Callable[[], Array]] = {
            "joint_embedding": lambda: joint_embedding(trips, merged, stops, seed)
        }
        if trips.nnz <= 2 * MAX_LOUVAIN_LINKS:
            rivals["louvain_trips"] = lambda: classic.louvain(trips, seed)
            if self.riders.dataset.n_real_cards:
                rivals["louvain_cards"] = lambda: classic.louvain(classic.between(stops, moves.cards), seed)
        if used.sum() <= MAX_COMBO_AREAS:
            rivals["combo"] = lambda: classic.combo(trips, seed)
        if used.sum() <= MAX_GRAPH_ENCODER_AREAS:
            rivals["graph_encoder"] = lambda: graph_encoder(trips, seed)
        wanted = rivals.keys() & self.wanted if used.sum() > 1 else ()
        return {name: classic.for_all(rivals[name](), used) for name in wanted}

    @cached_property
    def _other_diffusions(self) -> dict[str, SharedEmbeddings]:
        xy = self.riders.dataset.stops.xy
        kinds = {"plain_smoothing": Diffusion(xy, PLAIN_STRENGTH, math.inf), "no_diffusion": Diffusion(xy, 0)}
        return {name: self.riders.learn(diffusion) for name, diffusion in kinds.items() if name in self.wanted}

    @cached_property
    def _fixed_vectors(self) -> dict[str, Array]:
        riders, vectors = self.riders, {}
        if "untrained" in self.wanted:
            vectors["untrained"] = np.random.default_rng(riders.seed).normal(
                size=(len(riders.dataset.stops), DIMENSIONS)
            )
        if "transd" in self.wanted and riders.dataset.has_chains:
            start = start_vectors(riders.own_dataset(), riders.areas, len(riders.areas), AgentSettings(), riders.seed)
            vectors |= {"transd": start[0].numpy()} if start else {}
        return vectors


class _WithoutRCC(TypeFinder):
    @cached_property
    def clusters(self) -> Array:
        return np.arange(len(self.merged))


@one_thread()
@one_blas_thread()
def score_embeddings(
    embed: Callable[[Dataset], Array] | Array, dataset: Dataset, areas: Areas | None = None, seed: int = 0
) -> MethodScore | None:
    """Make types from any stop embeddings with each half of the cards, and score them on the other half.

    The vectors go through the map's steps as they stand. The scores are those of weekdays, or of all days if weekdays
    have too little data; None if those have too.

    Args:
        embed: Takes a dataset that holds one half, and returns a vector for each stop. Vectors that owe nothing to the
            trips may be given as an array instead. Any that saw both halves would score too well.
    """
    if not callable(embed):
        _check_vectors(embed, dataset)
    pair = Riders.halves(dataset, areas or build_areas(dataset), seed)
    periods = (DEFAULT_PERIODS[0], ALL) if dataset.has_times else (ALL,)
    halvings = (Halving(pair, period) for period in periods)
    if (halving := next((halving for halving in halvings if halving.can_be_scored), None)) is None:
        return None
    finders = {}
    for name, riders, merged in zip(("first", "second"), pair, halving.halves, strict=True):
        vectors = _check_vectors(embed(riders.own_dataset()) if callable(embed) else embed, dataset)
        finders[name] = TypeFinder(merged, as_they_stand(vectors, merged.usage.traffic), riders.seed)
    count, _ = best_counts(finders)
    return score_table([halving], [[{"embeddings": finder.groups(count)} for finder in finders.values()]])["embeddings"]


def _check_vectors(vectors: Array, dataset: Dataset) -> Array:
    vectors = np.asarray(vectors, float)
    if vectors.ndim != 2 or len(vectors) != len(dataset.stops) or vectors.shape[1] == 0:
        raise UmsdError(f"Stop embeddings take a row for each of {len(dataset.stops):,} stops; got {vectors.shape}.")
    if not np.isfinite(vectors).all():
        raise UmsdError("The stop embeddings hold NaN or infinite values.")
    return vectors
