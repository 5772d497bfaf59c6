"""Maps drawn over their frames, alone or as a contact sheet."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from crohnlab.files.images import encode_image, load_image
from crohnlab.reporting.document import Figure
from crohnlab.stats.maps import human_like

TILE = 128
GAP = 4
MARGIN_LEFT, MARGIN_TOP = 150, 22


def overlay(frame: np.ndarray, saliency: np.ndarray, blur: bool) -> np.ndarray:
    """The frame with the map on it, in blue to yellow: a red scale would vanish on mucosa.

    A blank map leaves the frame as it is.
    """
    heat = human_like(saliency, blur, frame.shape[:2])
    heat = (heat - heat.min()) / (np.ptp(heat) or 1)
    colours = matplotlib.colormaps["viridis"](heat, bytes=True)[..., :3]
    opacity = 0.7 * np.sqrt(heat)[..., None]
    return (frame * (1 - opacity) + colours * opacity).astype(np.uint8)


def with_glimpses(frame: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """The frame with each window (x, y, zoom), numbered in turn, and the path between them."""
    image = Image.fromarray(frame)
    draw, half = ImageDraw.Draw(image), len(frame) / 2
    if len(windows) > 1:
        draw.line([(half * (x + 1), half * (y + 1)) for x, y, _ in windows], "white")
    for number, (x, y, zoom) in enumerate(windows, start=1):
        box = [
            half * (1 + centre + side * zoom) - (side > 0) for side in (-1, 1) for centre in (x, y)
        ]
        colour = "yellow" if number == len(windows) else "cyan"
        draw.rectangle(box, outline=colour)
        draw.text((box[0] + 7 * number - 5, box[1]), str(number), colour)
    return np.asarray(image)


def load_tile(path: Path) -> np.ndarray:
    """A small copy of a frame. It is black if the file has moved: a report needs no data."""
    return load_image(path, TILE) if path.is_file() else np.zeros((TILE, TILE, 3), np.uint8)


def contact_sheet(
    columns: Sequence[str], rows: Sequence[tuple[str, Sequence[np.ndarray]]]
) -> np.ndarray:
    """Each row is a caption and one tile for each column."""
    step, font = TILE + GAP, ImageFont.load_default(12)
    sheet = Image.new(
        "RGB", (MARGIN_LEFT + step * len(columns), MARGIN_TOP + step * len(rows)), "white"
    )
    draw = ImageDraw.Draw(sheet)
    for index, title in enumerate(columns):
        draw.text((MARGIN_LEFT + step * index, 4), title[:22], "black", font)
    for row, (caption, tiles) in enumerate(rows):
        top = MARGIN_TOP + step * row
        draw.multiline_text(
            (4, top + 4), "\n".join(line[-22:] for line in caption.split("\n")), "black", font
        )
        for column, tile in enumerate(tiles):
            sheet.paste(Image.fromarray(tile), (MARGIN_LEFT + step * column, top))
    return np.asarray(sheet)


def sheet_figure(
    title: str,
    columns: Sequence[str],
    rows: Sequence[tuple[str, Sequence[np.ndarray]]],
    note: str = "",
) -> Figure:
    """A contact sheet as a figure for a report."""
    return Figure(
        title, encode_image(contact_sheet(columns, rows), "JPEG"), "image/jpeg", note, wide=True
    )
