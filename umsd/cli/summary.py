"""What the terminal shows when a run ends."""

from collections.abc import Iterator
from typing import Any

from umsd.result import Run


def summarise(run: Run) -> str:
    """The headline figures so far, and where to look next."""
    metrics, data = run.metrics, run.record["data"]
    lines = ["", data["name"] + (" (synthetic data)" if data["synthetic"] else "")]
    lines.append(f"Used {data['rows_used']:,} of {data['rows_read']:,} rows.")
    lines += [f"  {count:,} left out: {reason}" for reason, count in data["rejected"].items()]
    lines.append(f"Trained for {metrics['training']['steps']:,} steps on {metrics['training']['cards']:,} cards.")
    if "prediction" in metrics:
        lines.append("Next-stop precision on the test split:")
        lines += [f"  {name:<14}{_number(score['precision'])}" for name, score in metrics["prediction"].items()]
    for name, period in metrics.get("structure", {}).items():
        lines += _period(name, period)
    lines += metrics.get("caveats", [])
    lines.append(f"Report: {run.report.resolve()}" if run.report.exists() else f"Results: {run.folder.resolve()}")
    return "\n".join(lines)


def _period(name: str, period: dict[str, Any]) -> Iterator[str]:
    found = (
        f"{period[kind]['count']} {kind}" if period[kind]["has_structure"] else f"no {kind} that hold up"
        for kind in ("types", "roles")
    )
    yield f"{name}: {period['problem'] or ', '.join(found)}"
    if period["comparison"]:
        columns = {"modularity": "modularity", "held_out_modularity": "held out", "stability": "stability"}
        columns["profile_variance"] = "profiles"
        yield " " * 42 + "".join(f"{heading:>12}" for heading in columns.values())
        for row in period["comparison"]["rows"]:
            yield f"  {row['label']:<40}" + "".join(f"{_number(row[column]):>12}" for column in columns)


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
