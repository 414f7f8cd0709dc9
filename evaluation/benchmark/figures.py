"""The studies' figures. Each is saved as PNG and SVG, and returned as a data URI."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

from umsd.evaluation.benchmark.results import BenchmarkResult
from umsd.evaluation.presentation import drawing, palette

CURVE_POINTS = 100
MIN_COLOUR_RANGE = 0.02
"""The colour scale spans at least this, so that noise does not look like an effect."""


def draw_curves(result: BenchmarkResult, stem: Path, footnote: str) -> str:
    """Validation precision against CPU time and against steps. An agent that takes no steps is a level line."""
    with drawing.style():
        figure = drawing.new_figure(11, 4.4)
        panels = figure.subplots(1, 2, sharey=True)
        agents = list(result.leaderboard.agent)
        for panel, column, label in zip(panels, ("cpu_seconds", "steps"), ("CPU seconds", "Steps"), strict=True):
            lines = [
                _draw_curve(panel, result.curves[result.curves.agent == agent], column, number)
                for number, agent in enumerate(agents)
            ]
            panel.set(xscale="log", xlabel=label)
            panel.xaxis.set_major_formatter("{x:,.10g}")
            panel.xaxis.set_minor_formatter("")
            panel.grid(True)
        panels[0].set(ylabel="Validation precision", ylim=(0, max(1.08 * result.curves.precision.max(), 0.01)))
        figure.legend(lines, agents, loc="outside right upper")
        return drawing.save_figure(figure, stem, footnote)


def draw_sensitivity(grid: pd.DataFrame, stem: Path, footnote: str) -> str:
    """The paper's Figure 11: two matrices over the reward's weights."""
    titles = {"precision": "(a) Precision on stop id", "distance_similarity": "(b) Distance similarity"}
    with drawing.style():
        figure = drawing.new_figure(11, 4.4)
        for panel, (metric, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
            matrix = grid.pivot(index="lambda_p", columns="lambda_d", values=metric)
            high = grid[metric].max()
            low = min(grid[metric].min(), high - MIN_COLOUR_RANGE)
            image = panel.imshow(matrix, cmap="Blues", vmin=low, vmax=high, origin="lower", aspect="auto")
            for (row, column), value in np.ndenumerate(matrix.to_numpy()):
                if not np.isnan(value):
                    ink = palette.text_on(to_hex(image.cmap(image.norm(value))))
                    panel.text(column, row, f"{value:.3f}", ha="center", va="center", color=ink)
            panel.set_xticks(range(matrix.shape[1]), [f"{weight:g}" for weight in matrix.columns])
            panel.set_yticks(range(matrix.shape[0]), [f"{weight:g}" for weight in matrix.index])
            panel.set(title=title, xlabel="λd, the weight of distance", ylabel="λp, the weight of a hit")
            figure.colorbar(image, ax=panel).outline.set_visible(False)
        return drawing.save_figure(figure, stem, footnote)


def _draw_curve(panel: Axes, points: pd.DataFrame, column: str, number: int) -> Line2D:
    colour = palette.colour(number)
    points = points[points.steps > 0] if points.steps.any() else points
    if not points.steps.any():
        return panel.axhline(points.precision.mean(), color=colour, linestyle=":", linewidth=1.4)
    seeds = [run for _, run in points.groupby("seed")]
    x = np.geomspace(max(run[column].iloc[0] for run in seeds), points[column].max(), CURVE_POINTS)
    y = np.array([np.interp(np.log(x), np.log(run[column]), run.precision) for run in seeds])
    panel.fill_between(x, y.min(axis=0), y.max(axis=0), color=colour, alpha=0.18, linewidth=0)
    dashes = "-" if number < len(palette.GROUP_COLOURS) else "--"
    return panel.plot(x, y.mean(axis=0), dashes, color=colour, marker="o", markersize=4, markevery=[-1])[0]
