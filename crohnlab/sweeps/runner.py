"""Running a sweep's jobs one after another. Any number of workers may do so at once."""

import gc
import logging
import multiprocessing
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import replace
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Literal

from crohnlab.allocator import keep_freed_memory
from crohnlab.config.schema import Config
from crohnlab.data.splits import chosen_folds
from crohnlab.errors import Busy, UserError, listed
from crohnlab.files.atomic import write_text
from crohnlab.files.formats import read_versioned
from crohnlab.runs.run import Run
from crohnlab.runs.sweep_record import record_sweep
from crohnlab.sweeps.grid import FOLDS, Job, Sweep
from crohnlab.training.brought import refuse_leaking_start
from crohnlab.training.experiment import plan_experiment, refuse_other_data, refuse_other_settings

log = logging.getLogger(__name__)

State = Literal["pending", "started", "failed", "done"]
PRELOADED = ["crohnlab.training.fit", "crohnlab.training.fold", "crohnlab.training.preflight"]


def _failure_file(job: Job) -> Path:
    suffix = f"-fold{job.levels[FOLDS]}" if FOLDS in job.levels else ""
    return Path(job.config.out) / f"failure{suffix}.txt"


def job_state(job: Job) -> State:
    """How far a job has come, as its folder shows."""
    run = Run(job.config.out)
    if run.exists() and run.report.exists() and _is_done(run, job.config):
        return "done"
    if _failure_file(job).exists():
        return "failed"
    return "started" if run.exists() else "pending"


def _is_done(run: Run, config: Config) -> bool:
    finished = {fold for fold in run.record.folds if run.fold(fold).done.exists()}
    wanted = set(config.data.folds or run.record.folds)
    is_final_due = config.model.final and len(finished) == len(run.record.folds)
    # A worker may have been stopped between its last fold and the pooled outputs.
    is_pooled = len(read_versioned(run.metrics)["folds"]) >= len(finished)
    return wanted <= finished and is_pooled and (run.final.done.exists() or not is_final_due)


def prepare(
    sweep: Sweep, jobs: Sequence[Job], check: Callable[[Sequence[Config]], None]
) -> list[Job]:
    """Check every job, and record the sweep. Gives the jobs that are not done."""
    _check_data(jobs)
    if waiting := [job for job in jobs if job_state(job) != "done"]:
        check([job.config for job in waiting])
    runs = {job.folder: {k: v for k, v in job.levels.items() if k != FOLDS} for job in sweep.jobs}
    record_sweep(sweep.out, runs)
    return waiting


def run_jobs(sweep: Sweep, jobs: Sequence[Job]) -> None:
    """Run what is not done, nor held by another worker. A failure is recorded, and not raised."""
    # A process for each job, so that even one that is killed for its memory spares the rest.
    context = _process_maker()

    def check(configs: Sequence[Config]) -> None:  # there too, so that torch is imported once
        with ProcessPoolExecutor(1, context) as pool:
            try:
                pool.submit(check_configs, configs).result()
            except BrokenProcessPool as error:
                raise UserError(
                    "The process that checks the sweep's networks died. In a script, call it under "
                    '`if __name__ == "__main__":`. Otherwise, allow more memory.'
                ) from error

    for job in prepare(sweep, jobs, check):
        if job_state(job) == "done":
            continue
        log.info("Run %d of 0-%d: %s", job.index, len(sweep.jobs) - 1, describe(job))
        _failure_file(job).unlink(missing_ok=True)
        status = _run_to_end(context.Process(target=_run_job, args=(job,)))
        if status in (-signal.SIGTERM, 128 + signal.SIGTERM):  # pre-empted, which is no failure
            raise SystemExit(128 + signal.SIGTERM)
        if status and not _failure_file(job).exists():
            _record_failure(job, f"The process ended with status {status}.")


def _process_maker() -> Any:
    """A fork server imports torch once for all the jobs. Windows has none."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    multiprocessing.set_forkserver_preload(PRELOADED)
    return multiprocessing.get_context("forkserver")


def check_configs(configs: Sequence[Config], on_this_machine: bool = True) -> None:
    """Try each distinct network and trainer. Listing a sweep never gets here, nor imports torch."""
    from crohnlab.training.preflight import check_can_start

    check_can_start(configs, on_this_machine)


def _run_to_end(process: BaseProcess) -> int | None:
    """A container's runtime signals this process alone, so it passes SIGTERM on."""
    process.start()
    before = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    try:
        process.join()
    finally:
        signal.signal(signal.SIGTERM, before)
    return process.exitcode


def describe(job: Job) -> str:
    """The job's level on each axis, for a message."""
    return listed(f"{axis}={level}" for axis, level in job.levels.items())


def _check_data(jobs: Sequence[Job]) -> None:
    """Read each distinct data set once, and compare it with the runs that exist."""
    planned = {}
    for job in jobs:
        run = Run(Path(job.config.out))
        refuse_other_settings(run, job.config)
        data, maps = replace(job.config.data, size=0, batch_size=0, folds=None), job.config.saliency
        # Segmentation keeps its masks at the frames' size, and the fingerprint covers them.
        mask_size = job.config.data.size if job.config.family.segmentation else None
        key = repr((data, maps.images, maps.target, job.config.mask_use, mask_size))
        if key not in planned:
            experiment = plan_experiment(job.config)
            planned[key] = experiment.splits, experiment.record.fingerprint
        splits, fingerprint = planned[key]
        folds = chosen_folds(splits, job.config.data)
        if job.config.model.weights and job_state(job) != "done":
            refuse_leaking_start(job.config, splits, folds)
        refuse_other_data(run, fingerprint)


def _run_job(job: Job) -> None:
    # Loader workers would otherwise start as this process did, and each import torch again.
    multiprocessing.set_start_method(None, force=True)
    sys.stdout = sys.stderr
    keep_freed_memory()
    gc.freeze()  # a collection would copy every page that this process shares with the server
    from crohnlab.training.fit import fit  # which listing a sweep should not wait for

    try:
        fit(job.config)
    except KeyboardInterrupt:
        return
    except Busy:
        log.warning("Run %d is with another worker.", job.index)
    except Exception as error:
        _record_failure(job, str(error) if isinstance(error, UserError) else traceback.format_exc())


def _record_failure(job: Job, message: str) -> None:
    log.error("Run %d failed: %s", job.index, message)
    with suppress(UserError):  # a full disk; the job's state still shows that it is not done
        write_text(_failure_file(job), message + "\n")
