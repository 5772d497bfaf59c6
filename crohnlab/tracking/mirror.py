"""The copy of a fold that goes to Weights & Biases. The run folder never depends on it."""

import secrets
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightning.pytorch.loggers import WandbLogger

from crohnlab.config.schema import PATH_KEYS, Config
from crohnlab.config.settings import flatten
from crohnlab.files.atomic import write_text
from crohnlab.files.plain import to_plain
from crohnlab.runs.figures import Summary
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.runs.private_settings import without_paths
from crohnlab.tracking.wandb_runs import finish_run, never_fatal, start_run


class ForgivingLogger(WandbLogger):
    """A logger whose failures never stop the training."""

    def log_metrics(self, *arguments: Any, **options: Any) -> None:
        with never_fatal():
            super().log_metrics(*arguments, **options)


class Mirror:
    """One W&B run for one fold, however often it resumes. `logger` is None when W&B is off."""

    def __init__(self, config: Config, folder: FoldFolder) -> None:
        settings = {
            key: without_paths(to_plain(value), "(path)")
            for key, value in flatten(config).items()
            if key not in PATH_KEYS
        }
        settings |= {"fold": folder.number, "version": f"{config.data.labels}, {config.data.task}"}
        name = f"{Path(config.out).name}-{folder.path.name}"
        id_file = folder.path / ".wandb-id"
        # A fold that starts again from nothing is another run.
        is_resumed = id_file.exists() and folder.checkpoint.exists()
        run_id = id_file.read_text() if is_resumed else secrets.token_hex(6)
        run = start_run(config, folder.path, "fit", name, settings, run_id)
        self.logger = ForgivingLogger(experiment=run) if run else None
        if run:
            write_text(id_file, run_id)

    def __enter__(self) -> "Mirror":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self.logger:
            finish_run(self.logger.experiment, failed=error_type is not None)

    def summarise(self, summary: Summary) -> None:
        """Log the fold's test figures. They are totals, and name no frame or patient."""
        if not self.logger:
            return
        rows = [
            {"metric": f"test/{task}/{name}", **vars(estimate)}
            for task, estimates in (("binary", summary.binary), ("multiclass", summary.multiclass))
            for name, estimate in (estimates or {}).items()
        ]
        confusion = pd.DataFrame(summary.confusion, summary.classes, summary.classes)
        tables = {
            "test/metrics": pd.DataFrame(rows),
            "test/confusion": confusion.reset_index(names="true class"),
        }
        with never_fatal():
            self.logger.experiment.summary.update({row["metric"]: row["value"] for row in rows})
            for name, table in tables.items():
                self.logger.log_table(name, list(table.columns), table.to_numpy().tolist())


def log_images(logger: WandbLogger, key: str, images: list[np.ndarray], caption: str) -> None:
    """Send pictures to W&B. They must be uint8, since W&B does not rescale."""
    with never_fatal():
        logger.log_image(key, images, caption=[caption] * len(images))
