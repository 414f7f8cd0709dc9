"""The times and distances that groups are compared on (Figure 6 of the paper)."""

from collections.abc import Callable
from dataclasses import dataclass

from umsd.evaluation.presentation.formats import distance, duration
from umsd.evaluation.report.statistics.findings import Finding, Group


@dataclass(frozen=True)
class Measure:
    field: str
    """Of `Travel`, or `metro_km`."""
    label: str
    write: Callable[[float], str]
    least: str
    most: str

    def of(self, group: Group) -> float | None:
        if self.field == "metro_km":
            return group.place.metro_km
        median = getattr(group.travel, self.field, None)
        return median.value if median else None

    def by_group(self, finding: Finding) -> dict[int, float]:
        """The groups that have this measure, by number."""
        return {group.number: value for group in finding.groups if (value := self.of(group)) is not None}


TRAVEL_MEASURES = (
    Measure("travel_minutes", "Travel time", duration, "has the briefest rides", "has the longest rides"),
    Measure("stay_minutes", "Stay", duration, "has the shortest stays", "has the longest stays"),
    Measure("trip_km", "Trip distance", distance, "has the shortest trips", "has the longest trips"),
)
MEASURES = (
    *TRAVEL_MEASURES,
    Measure("metro_km", "To the metro", distance, "lies closest to the metro", "lies furthest from the metro"),
)
