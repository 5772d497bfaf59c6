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

SECONDS_TO_WAIT = 30.0  # by default, W&B waits for ever for a server that is down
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
    """Turn any failure of W&B's into a warning."""
    try:
        yield
    except Exception as error:
        log.warning("W&B failed, and the work goes on without it: %s", error)


def import_wandb() -> Any:
    """The wandb module. Import it through here: by default, importing it calls home."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_MODE", "offline")
    import wandb

    return wandb


def start_run(
    config: Config,
    folder: Path,
    stage: str,
    name: str,
    settings: Mapping[str, object],
    run_id: str | None = None,
) -> Any:
    """A W&B run, which goes on from `run_id` if that exists. None when W&B is off or cannot start.

    If the server does not answer, the run is kept offline, to be synced later.
    """
    wanted = config.wandb.mode or os.environ.get("WANDB_MODE", "offline")
    for mode in {"disabled": [], "online": ["online", "offline"]}.get(wanted, [wanted]):
        if mode != wanted:
            log.warning("This W&B run is kept offline. Send it later with `wandb sync`.")
            run_id = None  # the failed attempt still holds that id, and would swallow the records
        with never_fatal():
            wandb = import_wandb()
            return wandb.init(
                mode=mode,
                project=config.wandb.project,
                entity=config.wandb.entity,
                group=config.wandb.group or Path(config.out).name,
                name=name,
                id=run_id,
                resume="allow" if run_id and mode == "online" else None,
                job_type=stage,
                dir=folder,
                config=dict(settings),
                reinit="create_new",
                settings=wandb.Settings(
                    **PRIVATE,
                    init_timeout=SECONDS_TO_WAIT,
                    finish_timeout=SECONDS_TO_WAIT,
                    finish_timeout_raises=True,
                ),
            )
    return None


def finish_run(run: Any, failed: bool = False) -> None:
    """Close a run. What the server has not taken in time stays on the disk, for `wandb sync`."""
    with never_fatal():
        run.finish(exit_code=int(failed))


def log_analysis(
    folder: Path, stage: str, tables: Sequence[Table], scalars: Mapping[str, Any] | None = None
) -> None:
    """Log tables to the group of the run or sweep in `folder`, under its own W&B settings.

    The tables must hold totals only: nothing that names a frame, a patient or an observer.
    """
    first = next((member.run for member in members_or_run(folder) if member.run.exists()), None)
    if first and (run := start_run(first.config, folder, stage, stage, {})):
        with never_fatal():
            for number, table in enumerate(tables, start=1):
                # A sweep over data sets names its rows by their paths.
                frame = as_frame(table).replace(re.compile(r"\S*[/\\]\S*"), "(path)", regex=True)
                logged = import_wandb().Table(dataframe=frame, allow_mixed_types=True)
                run.log({f"{stage}/table{number}": logged})
            run.summary.update({f"{stage}/{key}": one for key, one in (scalars or {}).items()})
        finish_run(run)
