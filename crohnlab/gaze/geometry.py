"""The screen, and where a stimulus was on it."""

import math
from dataclasses import dataclass

import numpy as np

Size = tuple[float, float]  # width, height


def pixels_per_degree(screen_px: Size, screen_cm: Size, distance_cm: float) -> float:
    """At the centre of the screen."""
    return screen_px[0] / screen_cm[0] * 2 * distance_cm * math.tan(math.radians(0.5))


@dataclass(frozen=True)
class Display:
    screen: Size
    placement: str = "centred"  # at its own size; or `fit`, keeping its shape; or `stretch`
    shown: Size | None = None  # the size that it was scaled to, if neither of those

    def to_image(self, points: np.ndarray, image: Size) -> np.ndarray:
        """Screen pixels (N, 2) to image pixels."""
        scale = self.scale(image)
        return (points - (self.screen - scale * image) / 2) / scale

    def scale(self, image: Size) -> np.ndarray:
        """Screen pixels for each image pixel, across and down."""
        if self.shown:
            return np.divide(self.shown, image)
        filling = np.divide(self.screen, image)
        return {"centred": np.ones(2), "fit": np.full(2, filling.min()), "stretch": filling}[
            self.placement
        ]
