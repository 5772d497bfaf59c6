"""The part of a frame that the camera saw. Names, dates and clocks are burned in outside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

LIT = 16  # of 255: above the noise that compression leaves on black
LIT_SHARE = 0.4  # of the sampled frames
CHANGE = 8  # between a pixel's darkest and brightest sample
SAMPLES_THAT_SHOW_CHANGE = 16
WARM = 12  # red less blue
WIDEST_STROKE = 0.04  # of the frame's shorter side
LEAST_AREA = 0.1  # of the frame


@dataclass
class FieldOfView:
    box: tuple[int, int, int, int]  # left, top, right, bottom
    inside: np.ndarray  # uint8, the size of the box in three channels: 255 where the camera saw

    @classmethod
    def whole(cls, height: int, width: int) -> Self:
        return cls((0, 0, width, height), np.full((height, width, 3), 255, np.uint8))

    def cut(self, frame: np.ndarray) -> np.ndarray:
        left, top, right, bottom = self.box
        return frame[top:bottom, left:right] & self.inside


def find_field_of_view(samples: Sequence[np.ndarray]) -> FieldOfView | None:
    """The convex hull of the largest broad area that is mostly lit, and that changes over time.

    Text is lit but thin; a label's box or a grey surround is broad but still. Mucosa counts even
    where it is still, as when the capsule rests.
    """
    brightness = np.stack([np.maximum.reduce(cv2.split(frame)) for frame in samples])
    lit = (brightness > LIT).sum(axis=0) >= LIT_SHARE * len(samples)
    area = None
    if len(samples) >= SAMPLES_THAT_SHOW_CHANGE:
        warm = samples[0][..., 0].astype(int) - samples[0][..., 2] > WARM
        area = _largest_broad_area(lit & (warm | (np.ptp(brightness, axis=0) > CHANGE)))
    if area is None:
        area = _largest_broad_area(lit)
    if area is None:
        return None
    left, top, width, height = cv2.boundingRect(area)
    inside = cv2.dilate(area, np.ones((3, 3), np.uint8))  # keeps the rim's soft edge
    box = (left, top, left + width, top + height)
    return FieldOfView(box, inside[top : top + height, left : left + width, None].repeat(3, axis=2))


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
