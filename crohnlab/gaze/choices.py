"""The values that the gaze verbs' options take. `--help` reads them, so it must stay light."""

from collections.abc import Collection

from crohnlab.errors import UserError, suggestion

FAST_METRICS = ("nss", "cc")
DENSE_METRICS = ("sim", "kl", "auc_judd", "auc_shuffled", "information_gain")
GAZE_METRICS = (*FAST_METRICS, *DENSE_METRICS)

PLACEMENTS = ("centred", "fit", "stretch")
# All count from the top left of the screen or of the shown image, but for the last. That counts
# from the screen's centre with y upwards.
COORDINATES = (
    *("screen-pixels", "screen-fractions", "screen-percent"),
    *("image-pixels", "image-fractions", "centre-pixels"),
)


def check_choice(option: str, value: str | None, choices: Collection[str]) -> None:
    """Refuse a value that is given and is not among the choices."""
    if value is not None and value not in choices:
        raise UserError(f"{option} cannot be '{value}'. {suggestion(value, choices)}")
