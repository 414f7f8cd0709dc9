"""From one sample of cards to its types and its roles."""

import numpy as np
from scipy import sparse

from umsd.evaluation.structure.kmeans import MAX_GROUPS, best_kmeans, principal_components, silhouette
from umsd.evaluation.structure.rcc import RCC
from umsd.evaluation.structure.sample import Sample, look_up
from umsd.evaluation.structure.scores import membership, modularity
from umsd.training.usage import shares
from umsd_env.arrays import Array

OWN_STOP_IN_TYPES = 100
"""A stop ties travellers to the area that it stands in far more than to the others that it serves."""
OWN_STOP_IN_ROLES = 3
P = dict(m=12, p=1, near=0.0, all=1, ln=1, wp=1)


def unit_embeddings(sample: Sample, stops: Array) -> Array:
    """The mean of each unit's stops by traffic. Repeating eq. 10 leads there, but for the constant `h_b`."""
    weights = sample.blend(OWN_STOP_IN_TYPES) * sample.usage.traffic
    return np.asarray(weights @ stops / weights.sum(axis=1)[:, None])


def find_types(sample: Sample, stops: Array, n_types: int | None, seed: int) -> Array:
    """Each unit's type, by RCC on its embedding. Unless it is given, the number of types is the most modular one."""
    usage = sample.usage
    if P["near"]:
        serving = sample.blend(0) * usage.traffic
        around = (
            sample.blend(0).T
            @ (serving @ stops / serving.sum(axis=1)[:, None])
            / np.maximum(sample.blend(0).sum(axis=0), 1)[:, None]
        )
        stops = (1 - P["near"]) * stops + P["near"] * around
    points = unit_embeddings(
        sample,
        _along_shared_axes(
            stops, usage.traffic, sample.cards.all_moves if P["all"] else usage.move_damped, max(n_types or 0, P["m"])
        ),
    )
    blend = sample.blend(OWN_STOP_IN_TYPES)
    # A unit weighs its share of its stops' traffic, and more the further it lies from the city's mean.
    weight = (blend @ (usage.traffic / np.maximum(blend.sum(axis=0), 1))) ** P["wp"] * np.linalg.norm(
        points, axis=1
    ) ** P["ln"]
    if sample.areas.weight is not None:
        weight *= membership(sample.unit) @ sample.areas.weight
    if not weight.any():
        return np.zeros(sample.n_units, int)

    def criterion(labels: Array) -> float:
        return modularity(usage.move_damped, look_up(labels, sample.stop_unit))

    model = RCC(n_types=n_types, random_state=seed).fit(points, sample_weight=weight, criterion=criterion)
    return sample.without_small_groups(model.types_, model.representatives_)


def _along_shared_axes(stops: Array, traffic: Array, moves: sparse.csr_array, count: int) -> Array:
    """The embeddings' main axes, each scaled by how well the two ends of a move agree on it.

    An axis that tells homes from workplaces, or holds noise, does not tie areas together, and shrinks to nothing.
    """
    axes = principal_components(stops, traffic, count)
    spread = np.sqrt(np.average(axes**2, axis=0, weights=traffic))
    axes /= np.where(spread > 1e-5 * spread[0], spread, np.inf)
    one_way = axes.T @ (moves @ axes)
    agreement, rotation = np.linalg.eigh(one_way + one_way.T)
    return np.asarray(axes @ rotation * np.maximum(agreement, 0) ** P["p"])


def find_roles(sample: Sample, seed: int) -> Array:
    """Each unit's role, from when its stops are used. Pooling counts lets a quiet stop lean on its neighbours."""
    profiles = shares(sample.blend(OWN_STOP_IN_ROLES) @ sample.usage.hourly_damped)
    served = sample.blend(OWN_STOP_IN_TYPES)
    weight = served @ ((sample.usage.stop_cards >= sample.min_cards) / np.maximum(served.sum(axis=0), 1)) + 1e-3
    labels = best_kmeans(profiles, weight, None, lambda labels: silhouette(profiles, weight, labels), seed)
    return sample.without_small_groups(labels, profiles)
