"""The copy of a fold that goes to Weights & Biases. The run folder never depends on it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightning.pytorch.loggers import WandbLogger

from crohnlab.config.schema import PATH_KEYS, Config
from crohnlab.config.settings import flatten
from crohnlab.files.run_folder import FoldFolder

log = logging.getLogger(__name__)

PRIVATE: dict[str, Any] = {
    "console": "off",
    "disable_git": True,
    "save_code": False,
    "disable_job_creation": True,
    "host": "hidden",
    "program": "crohnlab",
    "program_abspath": "crohnlab",
    "program_relpath": "crohnlab",
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
    "silent": True,
}


@contextmanager
def _never_fatal() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("W&B failed, and the run goes on without it: %s", error)


class Mirror:
    """One W&B run for one fold. `logger` is None when W&B is off or cannot start."""

    def __init__(self, config: Config, folder: FoldFolder) -> None:
        self.logger: WandbLogger | None = None
        mode: Any = config.wandb.mode or os.environ["WANDB_MODE"]
        if mode == "disabled":
            return
        import wandb  # takes half a second

        group = config.wandb.group or Path(config.out).name
        settings = {key: value for key, value in flatten(config).items() if key not in PATH_KEYS}
        with _never_fatal():
            run = wandb.init(
                mode=mode,
                project=config.wandb.project,
                entity=config.wandb.entity,
                group=group,
                name=f"{Path(config.out).name}-fold{folder.number}",
                job_type="fit",
                dir=folder.path,
                config={**settings, "fold": folder.number},
                reinit="create_new",
                settings=wandb.Settings(**PRIVATE),
            )
            self.logger = WandbLogger(experiment=run)

    def __enter__(self) -> "Mirror":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self.logger:
            with _never_fatal():
                self.logger.experiment.finish(exit_code=int(error_type is not None))

    def summarise(self, scalars: dict[str, Any], tables: dict[str, pd.DataFrame]) -> None:
        if self.logger:
            with _never_fatal():
                self.logger.experiment.summary.update(scalars)
                for name, table in tables.items():
                    self.logger.log_table(name, list(table.columns), table.to_numpy().tolist())


def log_images(logger: WandbLogger, key: str, images: list[np.ndarray], caption: str) -> None:
    """`images` must be uint8: W&B does not rescale."""
    with _never_fatal():
        logger.log_image(key, images, caption=[caption] * len(images))
