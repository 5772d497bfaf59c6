"""The flow diagram: which frames were found, left out, held out and tested."""

import textwrap

import pandas as pd
from matplotlib.axes import Axes

from crohnlab.data.splits import HOLDOUT
from crohnlab.errors import counted
from crohnlab.reporting.document import Figure
from crohnlab.reporting.plots import drawing
from crohnlab.runs.report_words import counted_groups
from crohnlab.runs.run import Run

MAIN, ASIDE = 0.24, 0.55  # the main column's centre, and the left edge of the boxes beside it
LINE = 0.17  # inches, which are also the units of the vertical axis
WRAP = 40
BOX = {"boxstyle": "square,pad=0.6", "facecolor": "white", "edgecolor": "0.25", "linewidth": 0.8}
ARROW = {"arrowstyle": "-|>", "color": "0.25", "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}


def flow_steps(run: Run) -> list[tuple[str, list[str]]]:
    """Each box of the main column, with the lines that say what leaves after it."""
    record, splits = run.record, run.splits

    def amount(frames: pd.DataFrame) -> str:
        return f"{len(frames):,} frames from {counted_groups(record, frames['group'].nunique())}"

    held_out = splits["fold"] == HOLDOUT
    tested = splits["fold"].isin([fold.number for fold in run.finished_folds()])
    untested = splits[~held_out & ~tested]
    excluded = sum(record.excluded.values())
    source = "In the synthetic data" if record.synthetic else "In the data"
    return [
        (
            f"{source}\n{len(splits) + excluded:,} frames",
            [f"Excluded: {counted(excluded, 'frame')}", *record.exclusions],
        ),
        (
            f"Included\n{amount(splits)}",
            ["Held out, and tested apart", amount(splits[held_out])] if held_out.any() else [],
        ),
        (
            f"Dealt to {len(record.folds)} folds\n{amount(splits[~held_out])}",
            ["In folds that were not tested", amount(untested)] if len(untested) else [],
        ),
        (f"Tested in cross-validation\n{amount(splits[tested])}", []),
    ]


def flow_diagram(run: Run) -> Figure:
    """The steps of `flow_steps` as boxes and arrows."""
    steps = [
        (
            text,
            [line for part in aside for line in textwrap.wrap(part, WRAP, subsequent_indent="  ")],
        )
        for text, aside in flow_steps(run)
    ]
    gaps = [LINE * (5 + len(aside)) for _, aside in steps[:-1]]
    height = sum(gaps) + 4 * LINE
    with drawing(figure := Figure("What was included", b""), (6.3, height)) as axes:
        axes.set(xlim=(0, 1), ylim=(height, 0))
        axes.set_axis_off()
        depth = 2 * LINE
        for (text, aside), gap in zip(steps, [*gaps, 0], strict=True):
            axes.text(MAIN, depth, text, ha="center", va="center", bbox=BOX, zorder=5)
            if gap:
                _arrow(axes, (MAIN, depth), (MAIN, depth + gap - 1.4 * LINE))
            if aside:
                between = depth + gap / 2
                _arrow(axes, (MAIN, between), (ASIDE - 0.012, between))
                axes.text(ASIDE, between, "\n".join(aside), va="center", bbox=BOX, zorder=5)
            depth += gap
    return figure


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    axes.annotate("", end, start, arrowprops=ARROW)
