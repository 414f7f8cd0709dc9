"""The groups side by side: their days hour by hour, and their times and distances (Figure 6 of the paper)."""

import textwrap

import numpy as np
from matplotlib.figure import Figure

from umsd.evaluation.presentation.formats import words
from umsd.evaluation.presentation.palette import INK, MUTED, RULE, colour
from umsd.evaluation.report.contents import Contents
from umsd.evaluation.report.figures.marks import TITLE_INCHES, add_axes, add_canvas, badge, titled_figure
from umsd.evaluation.report.measures import MEASURES
from umsd.evaluation.report.statistics.counters import DAY_HOURS
from umsd.evaluation.report.statistics.findings import Finding, Group
from umsd.evaluation.report.verdicts import DAYS

COLUMNS = 4


def draw_hours(contents: Contents, finding: Finding) -> Figure | None:
    """A panel per group. They share one set of axes, since each further set costs as much as a whole figure."""
    shares, top = finding.hourly_shares, finding.hourly_top
    if not shares:
        return None
    rows, columns = -(-len(shares) // COLUMNS), min(len(shares), COLUMNS)
    both = any(share[1].any() for share in shares.values())
    subtitle = f"Share of the day's boardings{' (filled) and alightings (line)' if both else ''} in each hour"
    title = f"The day of each {finding.kind}: {DAYS[finding.found.period.days]}"
    figure = titled_figure(9.5, 1.9 * rows + TITLE_INCHES + 0.3, title, subtitle)
    axes = add_canvas(figure, 0.5, 0.3, 8.9, 1.9 * rows)
    axes.set(xlim=(0, 26 * columns - 2), ylim=(1.35 - 1.6 * rows, 1.35))
    for index, (number, (boardings, alightings)) in enumerate(shares.items()):
        x, y = 26 * (index % COLUMNS), -1.6 * (index // COLUMNS)
        edges = x + np.arange(25)
        axes.hlines([y, y + 1], x, x + 24, RULE, linewidth=0.6, zorder=0)
        axes.stairs(y + boardings / top, edges, baseline=y, fill=True, color=colour(number))
        if alightings.any():
            axes.stairs(y + alightings / top, edges, baseline=None, color=INK, linewidth=1.1)
        badge(axes, x + 1, y + 1.17, number)
        name = contents.descriptions[finding.key][number].title
        axes.text(x + 2.8, y + 1.17, textwrap.fill(name, 30), va="center", size=8.5, linespacing=1)
        for hour in (6, 12, 18, 24):
            axes.text(x + hour - DAY_HOURS[0], y - 0.04, f"{hour:02}:00", ha="center", va="top", size=8, color=MUTED)
        if x == 0:
            axes.text(-1, y + 1, f"{top:.0%}", ha="right", va="center", size=8, color=MUTED)
    return figure


def draw_measures(findings: list[Finding]) -> Figure | None:
    """A panel per measure, with a block of bars for each period."""
    rows: list[Group | None] = []
    ticks = {}
    for finding in findings:
        ticks[len(rows) + (len(finding.groups) - 1) / 2] = words(finding.period)
        rows += [*finding.groups, None]
    groups = {row: group for row, group in enumerate(rows) if group}
    present = [measure for measure in MEASURES if any(map(measure.of, groups.values()))]
    if not present:
        return None
    height, width = 0.19 * len(rows) + 0.1, 7.9 / len(present)
    title = f"Times and distances of each {findings[0].kind}"
    figure = titled_figure(9.5, height + TITLE_INCHES + 0.55, title, "Medians; distances are straight lines")
    for column, measure in enumerate(present):
        values = {row: value for row, group in groups.items() if (value := measure.of(group)) is not None}
        axes = add_axes(figure, 1.5 + column * width, 0.3, width - 0.1, height)
        axes.set(
            title=measure.label, xlim=(0, 1.4 * max(values.values())), ylim=(len(rows) - 1, -1), xticks=[], yticks=[]
        )
        axes.spines["bottom"].set_visible(False)
        axes.barh(list(values), list(values.values()), color=[colour(groups[row].number) for row in values])
        for row, value in values.items():
            axes.annotate(measure.write(value), (value, row), (3, 0), textcoords="offset points", va="center", size=8)
        if column == 0:
            axes.set_yticks(list(ticks), list(ticks.values()), color=INK, weight="bold")
            axes.tick_params(length=0, pad=24)
            beside = axes.get_yaxis_transform()
            for row, group in groups.items():
                axes.text(-0.04, row, str(group.number + 1), transform=beside, ha="right", va="center", size=8)
    return figure
