"""Training and prediction."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crohnlab.api.arguments import Location, as_path, as_paths
from crohnlab.api.result import Result
from crohnlab.errors import UserError
from crohnlab.files.plain import to_plain

if TYPE_CHECKING:
    import pandas as pd


def fit(config: Location, *overrides: str) -> Result:
    """Train a recipe's folds, or resume them.

    Args:
        config: A YAML file, or the name of a shipped recipe.
        *overrides: Settings as `key=value`.

    Returns:
        The pooled metrics, and under `report` the report's path.

    Example:
        >>> metrics = api.fit("quick", "data.root=CrohnIPI", "out=runs/first")
        >>> metrics["binary"]["auroc"]["value"]
    """
    from crohnlab.config.loading import load_config

    settings = load_config(str(config), overrides)

    from crohnlab.runs.metric_tables import summary_blocks
    from crohnlab.training.fit import fit

    if metrics := fit(settings):
        report = Path(settings.out) / "report.html"
        return Result(to_plain(metrics) | {"report": report}, summary_blocks(metrics), [report])
    if settings.trainer.fast_dev_run:
        return Result({}, ["The trial of training, validation and testing ran. Nothing was kept."])
    return Result({}, ["The first node has the results."])


def predict(
    model: Location,
    images: Location | Sequence[Location],
    fold: int | None = None,
    dihedral: bool | None = None,
    *,
    device: str = "auto",
    trust_code: bool = False,
) -> "pd.DataFrame":
    """Score any images with a run's networks or with an exported file.

    Args:
        model: A run folder, or an ONNX file from `export`.
        images: Image files, or folders of them.
        fold: One fold's network. The default is the final model, or else the mean of the folds.
        dihedral: Average over the eight turns and flips. The default is as the run was tested.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        trust_code: Import the network's class, if the run names one of the user's.

    Returns:
        A row for each image: `image`, `p_CLASS` for each class, `predicted` and `flagged`.
    """
    from crohnlab.files.images import collect_images
    from crohnlab.runs.run import Run

    paths = collect_images(as_paths(images))
    if as_path(model).is_file():
        if fold is not None:
            raise UserError(f"{model} has its folds built in. Choose the fold when you export.")
        from crohnlab.exam.model import ExportedModel

        return ExportedModel(as_path(model)).predict(paths, bool(dihedral))
    (run := Run(as_path(model))).chosen_folds(fold)  # refused before torch is imported

    from crohnlab.runs.ensemble import predict_images

    return predict_images(run, paths, fold, dihedral, device, trust_code)
