"""The scores of several methods on the same stops and cards."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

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
