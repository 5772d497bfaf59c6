"""A stored frame as a reader sees it: its pixels, its colour, and the model's map over it."""

import io
from dataclasses import dataclass
from functools import cache

import cv2
import matplotlib
import numpy as np
from PIL import Image

from crohnlab.exam.field_of_view import LIT

FULL_OPACITY = 0.7
LEGEND_STOPS = 6


@dataclass(frozen=True)
class MapStop:
    """How the model's map draws one strength from 0 to 1: a CSS colour, and its opacity."""

    strength: float
    colour: str
    opacity: float


@dataclass(frozen=True)
class MapLegend:
    """The one scale of every frame's map, as a sentence and as stops for a colour ramp."""

    meaning: str
    stops: tuple[MapStop, ...]


def decode(content: bytes, at_least: int | None = None) -> np.ndarray:
    """A picture's pixels. A JPEG may shrink to a side of `at_least`, which is quick."""
    image = Image.open(io.BytesIO(content))
    if at_least:
        image.draft("RGB", (at_least, at_least))
    return np.asarray(image)


def mean_colour(frame: np.ndarray) -> bytes:
    """The red, green and blue of an RGB frame's lit pixels, as three bytes."""
    step = max(1, len(frame) // 32)
    pixels = np.ascontiguousarray(frame[::step, ::step])
    return bytes(map(round, cv2.mean(pixels, _lit(pixels))[:3]))


def with_map(frame: np.ndarray, activation: np.ndarray, lesion_score: float) -> np.ndarray:
    """A frame (H, W, 3) under its map, whose strongest point is as strong as the lesion score.

    Args:
        frame: The masked frame, which is black outside the field of view.
        activation: Where the model saw most sign of a lesion, as a small grid from 0 to 255.
        lesion_score: The frame's score from 0 to 1, so that a normal frame's map is faint.
    """
    height, width = frame.shape[:2]
    place = cv2.resize(
        activation.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC
    )
    strength = (lesion_score * place / max(1, place.max())).clip(0, 1) * _field_of_view(frame)
    opacity = _opacity(strength).astype(np.float32)
    return cv2.blendLinear(frame, _colours(strength), 1 - opacity, opacity)


@cache
def map_legend() -> MapLegend:
    """The scale on which `with_map` draws."""
    strengths = np.linspace(0, 1, LEGEND_STOPS).round(3)
    stops = zip(strengths.tolist(), _colours(strengths), _opacity(strengths).tolist(), strict=True)
    return MapLegend(
        "The map shows where the model saw most sign of a lesion. Its strongest point has the "
        "frame's lesion score, from 0 (clear) through blue and green to 1 (yellow).",
        tuple(
            MapStop(value, f"#{rgb.tobytes().hex()}", round(alpha, 3))
            for value, rgb, alpha in stops
        ),
    )


def _colours(strength: np.ndarray) -> np.ndarray:
    """Blue to yellow, since a red scale would vanish on mucosa."""
    return matplotlib.colormaps["viridis"](strength, bytes=True)[..., :3]


def _opacity(strength: np.ndarray) -> np.ndarray:
    return FULL_OPACITY * np.sqrt(strength)


def _field_of_view(frame: np.ndarray) -> np.ndarray:
    """1 within the hull of what is lit, so that a dark lumen counts and the corners do not."""
    lit = cv2.morphologyEx(_lit(frame), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))  # drops specks
    outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return lit
    return cv2.fillConvexPoly(np.zeros_like(lit), cv2.convexHull(np.vstack(outlines)), (1,))


def _lit(frame: np.ndarray) -> np.ndarray:
    """255 where any channel is lit, and 0 elsewhere."""
    return cv2.bitwise_not(cv2.inRange(frame, np.zeros(3), np.full(3, LIT, float)))
