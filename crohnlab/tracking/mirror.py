"""The copy of a fold that goes to Weights & Biases. The run folder never depends on it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightning.pytorch.loggers import WandbLogger

from crohnlab.config.schema import PATH_KEYS, Config
from crohnlab.config.settings import flatten
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.tracking.wandb_runs import never_fatal, start_run


class ForgivingLogger(WandbLogger):
    def log_metrics(self, *arguments: Any, **options: Any) -> None:
        with never_fatal():
            super().log_metrics(*arguments, **options)


class Mirror:
    """One W&B run for one fold. `logger` is None when W&B is off or cannot start."""

    def __init__(self, config: Config, folder: FoldFolder) -> None:
        settings = {key: value for key, value in flatten(config).items() if key not in PATH_KEYS}
        settings |= {"fold": folder.number, "version": f"{config.data.labels}, {config.data.task}"}
        name = f"{Path(config.out).name}-fold{folder.number}"
        run = start_run(config, folder.path, "fit", name, settings)
        self.logger = ForgivingLogger(experiment=run) if run else None

    def __enter__(self) -> "Mirror":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self.logger:
            with never_fatal():
                self.logger.experiment.finish(exit_code=int(error_type is not None))

    def summarise(self, scalars: dict[str, Any], tables: dict[str, pd.DataFrame]) -> None:
        if self.logger:
            with never_fatal():
                self.logger.experiment.summary.update(scalars)
                for name, table in tables.items():
                    self.logger.log_table(name, list(table.columns), table.to_numpy().tolist())


def log_images(logger: WandbLogger, key: str, images: list[np.ndarray], caption: str) -> None:
    """`images` must be uint8: W&B does not rescale."""
    with never_fatal():
        logger.log_image(key, images, caption=[caption] * len(images))
