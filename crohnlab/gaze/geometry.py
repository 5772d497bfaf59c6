"""The screen, and where a stimulus was on it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

Size = tuple[float, float]  # width, height
Point = tuple[float, float]  # x, y, from the top left


def pixels_per_degree(screen_px: Size, screen_cm: Size, distance_cm: float) -> float:
    """How many pixels one degree of visual angle covers at the centre of the screen."""
    return screen_px[0] / screen_cm[0] * 2 * distance_cm * math.tan(math.radians(0.5))


@dataclass(frozen=True)
class Display:
    """How an image was put on the screen. Sizes and positions are in the screen's pixels.

    Attributes:
        screen: The screen's size.
        placement: `centred` keeps the image's own size, `fit` enlarges it as far as its shape
            allows, and `stretch` fills the screen.
        shown: The size that the image was scaled to, which takes the place of `placement`.
        centre: Where the image's centre was, if not at the centre of the screen.
        corner: Where its top-left corner was, which takes the place of `centre`.
    """

    screen: Size
    placement: str = "centred"
    shown: Size | None = None
    centre: Point | None = None
    corner: Point | None = None

    def to_image(self, points: np.ndarray, image: Size) -> np.ndarray:
        """Convert points (N, 2) on the screen to the pixels of an image whose size is `image`."""
        return (points - self.top_left(image)) / self.scale(image)

    def to_screen(self, points: np.ndarray, image: Size, coordinates: str) -> np.ndarray:
        """Convert points (N, 2) to the screen's pixels from one of `choices.COORDINATES`."""
        origins_and_units: dict[str, tuple[ArrayLike, ArrayLike]] = {
            "screen-pixels": (0, 1),
            "screen-fractions": (0, self.screen),
            "screen-percent": (0, np.divide(self.screen, 100)),
            "centre-pixels": (np.divide(self.screen, 2), (1, -1)),
            "image-pixels": (self.top_left(image), 1),
            "image-fractions": (self.top_left(image), self.scale(image) * image),
        }
        origin, unit = origins_and_units[coordinates]
        return np.add(origin, np.multiply(points, unit))

    def scale(self, image: Size) -> np.ndarray:
        """How many screen pixels each pixel of the image covered, across and down."""
        if self.shown:
            return np.divide(self.shown, image)
        filling = np.divide(self.screen, image)
        scales = {"centred": np.ones(2), "fit": np.full(2, filling.min()), "stretch": filling}
        return scales[self.placement]

    def top_left(self, image: Size) -> np.ndarray:
        """Where the image's top-left corner was on the screen."""
        if self.corner:
            return np.array(self.corner)
        centre = np.array(self.centre) if self.centre else np.divide(self.screen, 2)
        return centre - self.scale(image) * image / 2
