"""The part of a frame that the camera saw. Names, dates and clocks are burned in outside it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

LIT = 16  # of 255: above the noise that compression leaves on black
LIT_SHARE = 0.4  # of the sampled frames
CHANGE = 8  # between a pixel's darkest and brightest sample
SAMPLES_THAT_SHOW_CHANGE = 16
TINT = 12  # between two channels
FLAT, SURROUND_NOISE = 4, 12  # from the surround's colour: in its corners, and beside text
WIDEST_STROKE = 0.04  # of the frame's shorter side
LEAST_AREA = 0.1  # of the frame
MOST_MASKED = 0.25  # of the field's area: more mucosa than this outside it is no rim or thumbnail


@dataclass(frozen=True)
class FieldOfView:
    """Where in a frame the camera's picture lies."""

    box: tuple[int, int, int, int]  # left, top, right, bottom
    inside: np.ndarray  # uint8, the size of the box in three channels: 255 where the camera saw

    @classmethod
    def whole(cls, height: int, width: int) -> Self:
        """A field that masks nothing."""
        return cls((0, 0, width, height), np.full((height, width, 3), 255, np.uint8))

    def cut(self, frame: np.ndarray) -> np.ndarray:
        """The frame cropped to the box, and black outside the field."""
        left, top, right, bottom = self.box
        return frame[top:bottom, left:right] & self.inside

    def hides_mucosa(self, samples: Sequence[np.ndarray]) -> bool:
        """Whether any of these frames shows much bowel outside the field, as a second camera does.

        Bowel has a warm hue, and unlike a surround it differs from frame to frame.
        """
        left, top, right, bottom = self.box
        outside = np.ones(samples[0].shape[:2], bool)
        outside[top:bottom, left:right] = self.inside[..., 0] == 0
        pixels = np.stack([frame[::4, ::4][outside[::4, ::4]] for frame in samples]).astype(
            np.int16
        )
        red, blue = pixels[..., 0], pixels[..., 2]
        is_mucosa = (red - blue > TINT) & (red - red.min(axis=0) > CHANGE)
        return bool(is_mucosa.sum(axis=1).max() > MOST_MASKED * (~outside[::4, ::4]).sum())


def find_field_of_view(samples: Sequence[np.ndarray]) -> FieldOfView | None:
    """The convex hull of the largest broad area that is lit, and that changes or has mucosa's hue.

    Text is lit but thin. A label's box is broad but still, and a surround has one flat colour.
    Mucosa counts even where it is still, as when the capsule rests. One RGB frame is enough, and
    None means that no such area was found.
    """
    brightness = np.stack([np.maximum.reduce(cv2.split(frame)) for frame in samples])
    lit = ((brightness > LIT).sum(axis=0) >= LIT_SHARE * len(samples)) & ~_surround(samples)
    changes = np.ptp(brightness, axis=0) > CHANGE
    first = samples[0].astype(np.int16)
    coloured, warm = np.ptp(first, axis=2) > TINT, first[..., 0] - first[..., 2] > TINT
    shows_change = len(samples) >= SAMPLES_THAT_SHOW_CHANGE and changes.mean() >= LEAST_AREA
    tinted = warm if shows_change else coloured  # with little to compare, any hue may be bowel
    area = _largest_broad_area(lit & (tinted | changes))
    is_grey = (lit & coloured).mean() < LEAST_AREA
    if area is None or (is_grey and not shows_change):
        area = _largest_broad_area(lit)
    if area is None:
        return None
    left, top, width, height = cv2.boundingRect(area)
    inside = cv2.dilate(area, np.ones((3, 3), np.uint8))  # keeps the rim's soft edge
    box = (left, top, left + width, top + height)
    return FieldOfView(box, inside[top : top + height, left : left + width, None].repeat(3, axis=2))


def _surround(samples: Sequence[np.ndarray]) -> np.ndarray:
    """The pixels that have the corners' colour in every frame, if the corners are flat."""
    side = math.ceil(WIDEST_STROKE * min(samples[0].shape[:2]))
    ends = np.r_[:side, -side:0]
    corners = np.stack([frame[np.ix_(ends, ends)] for frame in samples])
    colour = np.median(corners.reshape(-1, 3), axis=0)
    if (abs(corners - colour).max(axis=(0, 3)) <= FLAT).mean() < 0.5:
        return np.zeros(samples[0].shape[:2], bool)
    low, high = colour - SURROUND_NOISE, colour + SURROUND_NOISE
    return np.logical_and.reduce([cv2.inRange(frame, low, high) for frame in samples])


def _largest_broad_area(pixels: np.ndarray) -> np.ndarray | None:
    side = round(WIDEST_STROKE * min(pixels.shape)) | 1
    broad = cv2.morphologyEx(
        pixels.astype(np.uint8), cv2.MORPH_OPEN, np.ones((side, side), np.uint8)
    )
    outlines, _ = cv2.findContours(broad, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return None
    hull = cv2.convexHull(max(outlines, key=cv2.contourArea))
    if cv2.contourArea(hull) < LEAST_AREA * pixels.size:
        return None
    return cv2.fillConvexPoly(np.zeros(pixels.shape, np.uint8), hull, (255,))
