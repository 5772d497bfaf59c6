"""Plots, as SVG for reports and as PDF for papers."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from crohnlab.reporting.document import Figure
from crohnlab.stats.jackknife import ratio

STYLE: Any = {
    "text.parse_math": False,  # a class may be named with dollar signs
    "svg.fonttype": "none",
    "svg.hashsalt": "crohnlab",
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
MOST_LABELLED_CLASSES = 15


@contextmanager
def drawing(figure: Figure, size: tuple[float, float] = (4.8, 3.8)) -> Iterator[Axes]:
    """Axes whose picture becomes the figure's content when the block ends.

    Example:
        >>> with drawing(figure := Figure("Loss", b"")) as axes:
        ...     axes.plot(epochs, losses)
    """
    with matplotlib.rc_context(STYLE):
        canvas = matplotlib.figure.Figure(size, layout="constrained")
        yield canvas.subplots()
    figure.canvas = canvas
    figure.content = as_svg(figure)


def as_svg(figure: Figure) -> bytes:
    """A figure that `drawing` made, as an SVG file whose text can be edited."""
    return _saved(figure, "svg", {"Date": None, "Creator": None})


def as_pdf(figure: Figure) -> bytes:
    """A figure that `drawing` made, as a PDF file with its fonts."""
    return _saved(figure, "pdf", {"CreationDate": None})


def _saved(figure: Figure, kind: str, metadata: dict[str, None]) -> bytes:
    """With no date among the metadata, the same plot always gives the same bytes."""
    with matplotlib.rc_context(STYLE):
        buffer = io.BytesIO()
        figure.canvas.savefig(buffer, format=kind, metadata=metadata)
        return buffer.getvalue()


def lines(
    title: str,
    curves: Mapping[str, tuple[Any, Any]],
    labels: tuple[str, str],
    diagonal: bool = False,
    marker: str = "",
    joined: bool = True,
) -> Figure:
    """A plot of named (x, y) curves. `labels` names the x and the y axis."""
    with drawing(figure := Figure(title, b"")) as axes:
        if diagonal:
            axes.plot([0, 1], [0, 1], color="0.8", linewidth=1)
        for name, (x, y) in curves.items():
            axes.plot(
                x, y, linestyle="-" if joined else "", label=name, marker=marker, markersize=3.5
            )
        axes.set(xlabel=labels[0], ylabel=labels[1])
        if labels[0] == "Epoch":
            axes.locator_params(axis="x", integer=True)
        if 1 < len(curves) <= MOST_LABELLED_CLASSES:
            axes.legend()
    return figure


def confusion_matrix(counts: np.ndarray, classes: Sequence[str], by_true_class: bool) -> Figure:
    """`counts` is (true class, predicted class). Colours show shares of each row or column."""
    shares = ratio(counts, counts.sum(axis=int(by_true_class), keepdims=True))
    title = f"Confusion, as shares of each {'true' if by_true_class else 'predicted'} class"
    with drawing(figure := Figure(title, b""), (4.8, 4.4)) as axes:
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set(xlabel="Predicted", ylabel="True")
        if len(classes) <= MOST_LABELLED_CLASSES:
            axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right")
            axes.set_yticks(range(len(classes)), classes)
            for (row, column), share in np.ndenumerate(shares):
                text = "" if np.isnan(share) else f"{share:.0%}\n{counts[row, column]}"
                colour = "white" if share > 0.55 else "black"
                axes.text(column, row, text, ha="center", va="center", color=colour, size=7.5)
    return figure


def learning_curves(histories: Mapping[str, pd.DataFrame], quantity: str) -> Figure:
    """Each named history's `train_QUANTITY` and `val_QUANTITY` columns against its `epoch`."""
    figure = Figure(quantity.capitalize(), b"", note="Solid: training. Dashed: validation, if any.")
    with drawing(figure) as axes:
        for index, (name, history) in enumerate(histories.items()):
            for stage, style, label in (("train", ".-", name), ("val", ".--", None)):
                if (column := f"{stage}_{quantity}") in history:
                    axes.plot(
                        history["epoch"], history[column], style, color=f"C{index}", label=label
                    )
        axes.set(xlabel="Epoch", ylabel=quantity.capitalize())
        axes.locator_params(axis="x", integer=True)
        axes.legend()
    return figure
