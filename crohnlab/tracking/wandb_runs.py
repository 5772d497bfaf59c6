"""Starting a W&B run that holds nothing private, and logging an analysis's tables to one."""

import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from crohnlab.config.schema import Config
from crohnlab.reporting.document import Table
from crohnlab.reporting.text import as_frame
from crohnlab.runs.sweep_record import members_or_run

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
def never_fatal() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("W&B failed, and the work goes on without it: %s", error)


def import_wandb() -> Any:
    """It reads these as it is imported, and would otherwise call home."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_MODE", "offline")
    import wandb

    return wandb


def start_run(config: Config, folder: Path, stage: str, name: str, settings: dict[str, Any]) -> Any:
    """None when W&B is off or cannot start."""
    mode = config.wandb.mode or os.environ.get("WANDB_MODE", "offline")
    if mode != "disabled":
        with never_fatal():
            wandb = import_wandb()
            return wandb.init(
                mode=mode,
                project=config.wandb.project,
                entity=config.wandb.entity,
                group=config.wandb.group or Path(config.out).name,
                name=name,
                job_type=stage,
                dir=folder,
                config=settings,
                reinit="create_new",
                settings=wandb.Settings(**PRIVATE),
            )
    return None


def log_analysis(
    folder: Path, stage: str, tables: Sequence[Table], scalars: Mapping[str, Any] | None = None
) -> None:
    """To the group of the run or sweep in `folder`, if it is one, and under its W&B settings.

    The tables must hold totals only: nothing that names a frame, a patient or an observer.
    """
    first = next((member.run for member in members_or_run(folder) if member.run.exists()), None)
    if first and (run := start_run(first.config, folder, stage, stage, {})):
        with never_fatal(), run:
            for number, table in enumerate(tables, start=1):
                # A sweep over data sets names its rows by their paths.
                frame = as_frame(table).replace(re.compile(r"\S*[/\\]\S*"), "(path)", regex=True)
                logged = import_wandb().Table(dataframe=frame, allow_mixed_types=True)
                run.log({f"{stage}/table{number}": logged})
            run.summary.update({f"{stage}/{key}": one for key, one in (scalars or {}).items()})
