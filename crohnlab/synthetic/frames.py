"""Capsule-like pictures. The scene never depends on the label, so only the lesion gives it away."""

from dataclasses import dataclass

import cv2
import numpy as np

FIELD_RADIUS = 0.5
LESION_REACH = 0.34  # how far from the centre a lesion's own centre may be

Colour = tuple[float, float, float]
RED, WHITE, YELLOW = (0.75, 0.10, 0.12), (0.97, 0.95, 0.88), (0.93, 0.85, 0.50)
PALE, DARK, BILE = (0.95, 0.66, 0.72), (0.06, 0.02, 0.02), (0.45, 0.42, 0.12)


@dataclass(frozen=True)
class Look:
    radius: float  # as a share of the frame's side
    rim: Colour
    core: Colour
    core_share: float


LESIONS = {
    "E": Look(0.065, RED, RED, 0.5),
    "O": Look(0.085, PALE, PALE, 0.5),
    "AU": Look(0.055, RED, WHITE, 0.5),
    "U3-10": Look(0.08, RED, YELLOW, 0.72),
    "U>10": Look(0.115, WHITE, YELLOW, 0.75),
    "S": Look(0.085, WHITE, DARK, 0.6),
}

SPOT, SPOT_RADIUS = (0.45, 0.6, 0.65), 0.11
STRIPE_PERIOD, STRIPE_DEPTH = 0.05, 0.35
STRIPES = dict(
    zip(LESIONS, [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, -1, 0), (1, 1, 1), (0, 1, -1)], strict=True)
)


class Canvas:
    """Float RGB pixels, with coordinates from -0.5 to 0.5."""

    def __init__(self, size: int, colour: np.ndarray) -> None:
        self.size = size
        axis = ((np.arange(size) + 0.5) / size - 0.5).astype(np.float32)
        self.x, self.y = axis[None, :], axis[:, None]
        self.pixels = np.tile(colour.astype(np.float32), (size, size, 1))

    def noise(self, cells: int, rng: np.random.Generator) -> np.ndarray:
        coarse = rng.standard_normal((cells, cells), dtype=np.float32)
        return cv2.resize(coarse, (self.size, self.size), interpolation=cv2.INTER_CUBIC)

    def distance(self, centre: tuple[float, float]) -> np.ndarray:
        return np.sqrt((self.x - centre[0]) ** 2 + (self.y - centre[1]) ** 2)

    def paint(self, colour: Colour, opacity: np.ndarray) -> None:
        self.pixels += opacity.clip(0, 1)[..., None] * (np.array(colour, np.float32) - self.pixels)


def beyond_field(size: int) -> np.ndarray:
    """Which pixels (size, size) lie in the dark corners, outside the camera's round field."""
    return Canvas(size, np.zeros(3)).distance((0, 0)) > FIELD_RADIUS


def patient_colour(rng: np.random.Generator) -> np.ndarray:
    return np.array([0.70, 0.42, 0.27]) * rng.uniform(0.88, 1.12, 3)


def _point(rng: np.random.Generator, reach: float) -> tuple[float, float]:
    radius, angle = reach * rng.random() ** 0.5, rng.uniform(0, 2 * np.pi)
    return float(radius * np.cos(angle)), float(radius * np.sin(angle))


def _scene(size: int, colour: np.ndarray, rng: np.random.Generator) -> Canvas:
    canvas = Canvas(size, colour * rng.uniform(0.95, 1.05, 3))
    to_lumen = canvas.distance(_point(rng, 0.45)) + 0.035 * canvas.noise(5, rng)
    folds = 0.07 * np.sin(to_lumen * rng.uniform(22, 40))
    villi = 0.04 * canvas.noise(56, rng) + 0.04 * canvas.noise(20, rng)
    depth = 1 - rng.uniform(0.2, 0.7) * np.exp(-((to_lumen / 0.16) ** 2))
    canvas.pixels *= ((1 + folds + villi + 0.06 * canvas.noise(4, rng)) * depth)[..., None]
    canvas.paint(BILE, 0.6 * (canvas.noise(9, rng) - rng.uniform(0.8, 2.5)))
    for _ in range(rng.poisson(3)):
        from_edge = canvas.distance(_point(rng, 0.45)) - rng.uniform(0.015, 0.06)
        canvas.paint(WHITE, 0.45 * np.exp(-((from_edge / 0.006) ** 2)))
    return canvas


def _add_lesion(canvas: Canvas, look: Look, rng: np.random.Generator) -> np.ndarray:
    radius = look.radius * rng.uniform(0.88, 1.12)
    reach = canvas.distance(_point(rng, LESION_REACH)) / radius + 0.1 * canvas.noise(14, rng)
    strength = rng.uniform(0.7, 0.95)
    canvas.paint(look.rim, strength * ((1 - reach) * 5).clip(0, 1))
    canvas.paint(look.core, strength * ((look.core_share - reach) * 8).clip(0, 1))
    return reach < 1


def _add_fine_spot(canvas: Canvas, label: str, rng: np.random.Generator) -> np.ndarray:
    """Every frame has one, and all have the same mean colour. A lesion's has fine stripes in its
    class's pair of colours, which blur away in a small picture of the whole frame."""
    reach = canvas.distance(_point(rng, LESION_REACH)) / SPOT_RADIUS
    opacity = ((1 - reach) * 5).clip(0, 1)
    canvas.paint(SPOT, opacity)
    angle, phase = rng.uniform(0, 2 * np.pi, 2)
    along = canvas.x * np.cos(angle) + canvas.y * np.sin(angle)
    stripes = STRIPE_DEPTH * np.sin(2 * np.pi * along / STRIPE_PERIOD + phase) * opacity
    canvas.pixels += stripes[..., None] * np.array(STRIPES.get(label, (0, 0, 0)))
    return reach < 1


def draw_frame(
    label: str, size: int, colour: np.ndarray, seed: list[int], fine: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """uint8 pixels (size, size, 3), and the lesion's boolean mask."""
    rng = np.random.default_rng(seed)
    canvas = _scene(size, colour, rng)
    mask = np.zeros((size, size), bool)
    if fine:
        mask = _add_fine_spot(canvas, label, rng) & (label in LESIONS)
    elif label in LESIONS:
        mask = _add_lesion(canvas, LESIONS[label], rng)
    from_centre = canvas.distance((0, 0))
    inside = from_centre <= FIELD_RADIUS
    lit = canvas.pixels * ((1 - 1.1 * from_centre**2) * inside)[..., None]
    return (255 * lit.clip(0, 1)).round().astype(np.uint8), mask & inside
