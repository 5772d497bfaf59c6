"""Training and prediction."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crohnlab.api.arguments import Location, as_path
from crohnlab.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

__all__: list[str] = ["fit", "predict"]


def fit(config: Location, *overrides: str) -> dict[str, Any]:
    """Train a recipe with `key=value` overrides, or resume it. Gives its metrics."""
    from crohnlab.config.loading import load_config

    settings = load_config(str(config), overrides)

    from crohnlab.training.fit import fit

    metrics = fit(settings)
    return metrics and metrics | {"report": Path(settings.out) / "report.html"}


def predict(
    model: Location,
    images: Location | Sequence[Location],
    fold: int | None = None,
    dihedral: bool | None = None,
) -> "pd.DataFrame":
    """A row of probabilities for each image, from a run folder or an exported file."""
    from crohnlab.files.images import collect_images
    from crohnlab.runs.run import Run

    found = collect_images(
        [*map(as_path, [images] if isinstance(images, str | PathLike) else images)]
    )
    if as_path(model).is_file():
        if fold is not None:
            raise UserError(f"{model} has its folds built in. Choose the fold when you export.")
        from crohnlab.exam.model import ExportedModel

        return ExportedModel(as_path(model)).predict(found, bool(dihedral))
    (run := Run(as_path(model))).chosen_folds(fold)

    from crohnlab.runs.ensemble import predict_images

    return predict_images(run, found, fold, dihedral)
