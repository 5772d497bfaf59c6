"""Where on the screen a trial's image and its fixations were."""

from collections.abc import Iterator

import numpy as np

from crohnlab.errors import UserError
from crohnlab.gaze.detection import detect_fixations
from crohnlab.gaze.geometry import Display, Size
from crohnlab.gaze.importing.settings import ImportSettings
from crohnlab.gaze.trackers.recording import ONSET_SLACK_MS, Recording, StatedPlace, Trial

LARGEST_FRACTION = 1.5  # gaze strays a little beyond the screen
LARGEST_PERCENT, SMALLEST_SCREEN = 100, 480


def coordinates_of(recording: Recording, settings: ImportSettings, file: str) -> str:
    """What the file's x and y are. Fractions and percentages are never taken for pixels."""
    if settings.coordinates:
        return settings.coordinates
    coordinates = recording.coordinates or "screen-pixels"
    points = np.concatenate([_rows(trial)[:, -2:] for trial in recording.trials])
    reach = np.abs(points).max(axis=1, initial=0)
    reach = reach[reach > 0]
    if not coordinates.endswith("pixels") or not len(reach):
        return coordinates
    if np.median(reach) <= LARGEST_FRACTION:
        raise UserError(
            f"{file}: x and y lie between about 0 and 1, so they are not pixels. If they are "
            "fractions of the screen, counted from its top left, add --coordinates "
            "screen-fractions. If they are of the image, add --coordinates image-fractions."
        )
    screen = settings.screen or recording.trials[0].screen or (0, 0)
    stays_in_a_corner = np.quantile(reach, 0.9) <= LARGEST_PERCENT < SMALLEST_SCREEN <= min(screen)
    if coordinates == "screen-pixels" and stays_in_a_corner:
        raise UserError(
            f"{file}: x and y hardly pass 100, so as pixels they would all be in the screen's "
            "corner. If they are percentages of the screen, add --coordinates screen-percent. If "
            "they are pixels, add --coordinates screen-pixels, or image-pixels if they count from "
            "the image's corner. Convert degrees or centimetres to pixels first."
        )
    return coordinates


def display_of(trial: Trial, settings: ImportSettings, file: str) -> Display:
    """Where the image was: as the options say, or else as the file says, or else centred."""
    if (screen := settings.screen or trial.screen) is None:
        raise UserError(
            f"{file} does not give the screen's size. Add it, as in --screen 1920x1080."
        )
    if settings.placement:
        return Display(screen, settings.placement, settings.shown)
    stated = trial.place
    shown = settings.shown or (screen if stated.fills_screen else stated.shown)
    if not (shown or settings.stimuli):  # with no size to go by, the image is the whole screen
        return Display(screen)
    return Display(screen, "centred", shown, stated.centre, stated.corner)


def overruled(trial: Trial, settings: ImportSettings) -> Iterator[str]:
    """A sentence for each option that takes the place of something that the file states."""
    stated = trial.place
    if settings.placement and stated != StatedPlace():
        yield "--placement is used, and not the place that the file states."
    stated_size = (settings.screen or trial.screen) if stated.fills_screen else stated.shown
    for option, ours, theirs in (
        ("--screen", settings.screen, trial.screen),
        ("--shown", settings.shown, stated_size),
    ):
        if ours and theirs and tuple(ours) != tuple(theirs):
            yield f"{option} is used, though the file says {theirs[0]:g}x{theirs[1]:g}."


def fixations_on_screen(
    trial: Trial, display: Display, image: Size, coordinates: str, settings: ImportSettings
) -> np.ndarray:
    """The trial's fixations as rows of (start, duration, x, y), in the screen's pixels."""
    rows = _rows(trial).astype(float)
    rows[~rows[:, -2:].any(axis=1), -2:] = np.nan  # (0, 0) stands for lost tracking
    rows[:, -2:] = display.to_screen(rows[:, -2:], image, coordinates)
    degree = settings.degree_on(display.screen)
    return detect_fixations(rows, degree, settings.thresholds) if trial.fixations is None else rows


def under_way_at(onset: float, fixations: np.ndarray) -> np.ndarray:
    """Which fixations began before the image appeared. With no onset, that is the first."""
    if np.isnan(onset):
        return np.arange(len(fixations)) == 0
    return fixations[:, 0] <= onset + ONSET_SLACK_MS


def _rows(trial: Trial) -> np.ndarray:
    """The fixations, or the samples if there are none. Both end in x and y."""
    return trial.samples if trial.fixations is None else trial.fixations
