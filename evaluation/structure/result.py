"""What structure discovery finds, and how it is stored."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from umsd_env.arrays import NONE, Array
from umsd_env.data import MIN_CARDS, Period
from umsd_env.errors import UmsdError
from umsd_env.files import read_arrays, read_manifest, staged, write_manifest

MANIFEST_FILE, ARRAYS_FILE = "structure.json", "structure.npz"
BASES = {
    "pooled": "Each half of the cards was pooled with the one trained agent, which had seen cards of both halves.",
    "refitted": "Every method was fitted afresh on each half of the cards.",
}


@dataclass(frozen=True)
class MethodScore:
    """One method's means over the halves of the cards. A score that the data leave undefined is None."""

    method: str
    """A key such as `types`, `roles` or `kmeans_coordinates`."""
    label: str
    groups: float
    modularity: float | None
    """Newman's weighted modularity on the flows of the half that was grouped."""
    unweighted_modularity: float | None
    """Eq. 13, on the same flows."""
    held_out_modularity: float | None
    """Newman's weighted modularity on the other half's flows."""
    stability: float | None
    """The AMI between the two halves' groups."""
    profile_variance: float | None
    """The share of the variance in the other half's hourly profiles that the groups explain."""


@dataclass(frozen=True)
class ScoreTable:
    """Methods scored on the same stops and the same halves of the cards."""

    basis: Literal["pooled", "refitted"]
    halvings: int
    stops: int
    rows: tuple[MethodScore, ...]
    """A method that could not run, such as Combo without its extra, has no row."""

    def __getitem__(self, method: str) -> MethodScore:
        return {row.method: row for row in self.rows}[method]

    @property
    def note(self) -> str:
        """How the scores were got, as a sentence."""
        return BASES[self.basis]

    def summary(self) -> dict[str, Any]:
        return {**asdict(self), "note": self.note}


@dataclass(frozen=True, eq=False)
class Grouping:
    """The types or the roles of one period. A number means the same group in every period, so some may be unused."""

    area: Array
    """Each area's group, or `NONE`."""
    stop: Array
    """The group of the area that each stop stands in, or `NONE`."""
    confidence: Array
    """Per area, the share of the halves of the cards that put it in the same group. NaN where it has no group."""
    has_structure: bool
    """Whether the groups held up on other cards. If not, they are noise and must not be shown as a finding."""

    @property
    def numbers(self) -> list[int]:
        """The groups in use, in order."""
        return [int(number) for number in np.unique(self.area) if number != NONE]

    def summary(self) -> dict[str, Any]:
        return {
            "count": len(self.numbers),
            "has_structure": self.has_structure,
            "share_of_stops": float(np.mean(self.stop != NONE)),
            "mean_confidence": float(np.nanmean(self.confidence)) if self.numbers else None,
        }


@dataclass(frozen=True, eq=False)
class PeriodStructure:
    """One period's result. With a `problem`, every array is still there, but nothing has a group."""

    period: Period
    problem: str | None
    """Why the period has too little data, in plain words."""
    n_trips: int
    n_cards: int
    """With under 10 cards, neither count is stored: both read back as 0."""
    unit: Array
    """Per area, the group of areas that it was merged into to hold enough cards, or `NONE`."""
    cards: Array
    """Per area, the distinct cards of its unit, and 0 without one."""
    types: Grouping
    roles: Grouping
    stop_embeddings: Array
    """Shaped (stops, dimensions). A row is NaN where too few cards stand behind it."""
    area_embeddings: Array
    """Shaped (areas, dimensions). The areas of a unit share a row, and an area without a unit has NaN."""
    scores: ScoreTable | None
    """Types, roles and the quick controls. None with a `problem`."""
    comparison: ScoreTable | None = None
    """The table of `umsd discover --compare`."""

    def summary(self) -> dict[str, Any]:
        publishable = self.n_cards >= MIN_CARDS
        return {
            "period": asdict(self.period),
            "problem": self.problem,
            "n_trips": self.n_trips if publishable else None,
            "n_cards": self.n_cards if publishable else None,
            "types": self.types.summary(),
            "roles": self.roles.summary(),
            "scores": self.scores and self.scores.summary(),
            "comparison": self.comparison and self.comparison.summary(),
        }


_PERIOD_ARRAYS = ("unit", "cards", "stop_embeddings", "area_embeddings")
_GROUPINGS, _GROUPING_ARRAYS = ("types", "roles"), ("area", "stop", "confidence")


@dataclass(frozen=True, eq=False)
class Structure:
    """A city's mobility structure. `structure["weekday"]` is one period's."""

    periods: tuple[PeriodStructure, ...]
    stop_ids: Array
    area_ids: Array

    def __getitem__(self, name: str) -> PeriodStructure:
        return {found.period.name: found for found in self.periods}[name]

    def summary(self) -> dict[str, Any]:
        """Everything but the arrays, by period name and ready for JSON."""
        return {found.period.name: found.summary() for found in self.periods}

    def with_comparison(self, tables: Mapping[str, ScoreTable]) -> "Structure":
        """The same structure with the tables that `compare` returned."""
        periods = (replace(found, comparison=tables.get(found.period.name)) for found in self.periods)
        return replace(self, periods=tuple(periods))

    def save(self, folder: Path) -> None:
        """Write `structure.npz` and `structure.json` into `folder`."""
        arrays: dict[str, Any] = {"stop_ids": self.stop_ids.astype(str), "area_ids": self.area_ids.astype(str)}
        for index, found in enumerate(self.periods):
            arrays |= {f"{index}.{name}": getattr(found, name) for name in _PERIOD_ARRAYS}
            for kind in _GROUPINGS:
                arrays |= {f"{index}.{kind}.{name}": getattr(getattr(found, kind), name) for name in _GROUPING_ARRAYS}
        with staged(folder) as scratch:
            np.savez(scratch / ARRAYS_FILE, allow_pickle=False, **arrays)
            write_manifest(scratch / MANIFEST_FILE, {"periods": list(self.summary().values())})

    @classmethod
    def load(cls, folder: Path) -> "Structure":
        """Read what `save` wrote."""
        manifest = read_manifest(folder / MANIFEST_FILE)
        arrays = read_arrays(folder / ARRAYS_FILE)
        try:
            periods = (_read_period(about, arrays, index) for index, about in enumerate(manifest["periods"]))
            return cls(tuple(periods), arrays["stop_ids"], arrays["area_ids"])
        except (KeyError, TypeError) as error:
            raise UmsdError(
                f"{ARRAYS_FILE} or {MANIFEST_FILE} in {folder} is damaged ({error}). Run `umsd discover` again."
            ) from error

    def write_embeddings(self, path: Path, cards: dict[str, Array] | None = None) -> None:
        """Write `stop_ids`, `area_ids`, and `stops_NAME` and `areas_NAME` for each period, as an npz file.

        `cards` maps period names to card embeddings, which go in as `cards_NAME`. Their rows are sorted by value,
        since the dataset's order of cards would give the ids away.
        """
        arrays: dict[str, Any] = {"stop_ids": self.stop_ids.astype(str), "area_ids": self.area_ids.astype(str)}
        for found in self.periods:
            arrays[f"stops_{found.period.name}"] = found.stop_embeddings
            arrays[f"areas_{found.period.name}"] = found.area_embeddings
        arrays |= {f"cards_{name}": rows[np.argsort(rows[:, 0])] for name, rows in (cards or {}).items()}
        with staged(path.parent) as scratch:
            np.savez(scratch / path.name, allow_pickle=False, **arrays)


def _read_period(about: dict[str, Any], arrays: dict[str, Array], index: int) -> PeriodStructure:
    def grouping(kind: str) -> Grouping:
        area, stop, confidence = (arrays[f"{index}.{kind}.{name}"] for name in _GROUPING_ARRAYS)
        return Grouping(area, stop, confidence, about[kind]["has_structure"])

    def table(fields: dict[str, Any] | None) -> ScoreTable | None:
        if fields is None:
            return None
        rows = tuple(MethodScore(**row) for row in fields["rows"])
        return ScoreTable(fields["basis"], fields["halvings"], fields["stops"], rows)

    return PeriodStructure(
        period=Period(**about["period"]),
        problem=about["problem"],
        n_trips=about["n_trips"] or 0,
        n_cards=about["n_cards"] or 0,
        types=grouping("types"),
        roles=grouping("roles"),
        scores=table(about["scores"]),
        comparison=table(about["comparison"]),
        **{name: arrays[f"{index}.{name}"] for name in _PERIOD_ARRAYS},
    )
