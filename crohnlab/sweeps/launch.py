"""Sending a sweep's jobs where they run: this machine, Slurm or Kubernetes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import yaml

from crohnlab.errors import UserError
from crohnlab.files.atomic import write_text
from crohnlab.files.digests import digest
from crohnlab.files.outputs import own_outputs
from crohnlab.reporting.document import Table
from crohnlab.sweeps import slurm
from crohnlab.sweeps.grid import Job, Sweep
from crohnlab.sweeps.kubernetes import indexed_job
from crohnlab.sweeps.resources import Resources
from crohnlab.sweeps.runner import State, check_configs, describe, job_state, prepare, run_jobs
from crohnlab.sweeps.slurm import Submission
from crohnlab.sweeps.snapshot import insist_on_gpu, snapshot
from crohnlab.training.nodes import node_rank


@dataclass(frozen=True)
class JobState:
    """One row of a sweep's listing."""

    index: int
    state: State
    out: str
    levels: dict[str, str]


def chosen_jobs(sweep: Sweep, index: int | None) -> list[Job]:
    """The job with this index, or else all of them."""
    if index is None:
        return sweep.jobs
    if not 0 <= index < len(sweep.jobs):
        raise UserError(f"--index {index} is not in the sweep. Give 0 to {len(sweep.jobs) - 1}.")
    return [sweep.jobs[index]]


def train_here(sweep: Sweep, jobs: Sequence[Job]) -> bool:
    """Run the jobs in turn. Gives False on a node that only helped another, and has no results."""
    if len(jobs) > 1 and any(job.config.trainer.num_nodes > 1 for job in jobs):
        raise UserError(
            "A run on several nodes needs a command of its own. Add --slurm or --index."
        )
    if node_rank(jobs[0].config):
        from crohnlab.training.fit import fit

        fit(jobs[0].config)
        return False
    run_jobs(sweep, jobs)
    return True


def submit_sweep(
    sweep: Sweep, jobs: Sequence[Job], resources: Resources, wait: bool, dry_run: bool = False
) -> Submission:
    """Check the jobs, and submit those that are not done. Settings never go into the script."""
    if not dry_run:
        slurm.require_slurm()
    # A login node has no GPU to check, but it has the network that fetches the weights.
    waiting = [
        job.index for job in prepare(sweep, jobs, partial(check_configs, on_this_machine=False))
    ]
    if not waiting:
        return Submission(0, [], None)
    config, recipe = sweep.jobs[0].config, snapshot(sweep)
    folder = sweep.out / "slurm" / digest([recipe, waiting, resources])[:10]
    gpus = resources.gpus_for(config)
    words = ["sweep", "--config", str(folder / "sweep.yaml"), *insist_on_gpu(sweep, gpus)]
    script = slurm.write_script(folder, words, waiting, resources, gpus, config.trainer.num_nodes)
    write_text(folder / "sweep.yaml", recipe)
    arrays = [] if dry_run else slurm.submit(script, len(waiting), resources, wait)
    return Submission(len(waiting), arrays, script)


def write_kubernetes_job(
    sweep: Sweep,
    resources: Resources,
    image: str,
    claims: tuple[str, str],
    path: Path | None,
    overwrite: bool,
) -> Path:
    """Write the Indexed Job. `claims` name the volumes of the data and of the runs."""
    job = indexed_job(sweep, resources, image, *claims)
    path = path or Path(f"{job['metadata']['name']}.yaml")
    with own_outputs("sweep", [path], overwrite):
        write_text(path, yaml.safe_dump(job, sort_keys=False, allow_unicode=True))
    return path


def list_jobs(sweep: Sweep, jobs: Sequence[Job]) -> tuple[list[JobState], Table]:
    """Each job's state, and the same as a table."""
    states = [JobState(job.index, job_state(job), job.config.out, job.levels) for job in jobs]
    rows = [
        [str(job.index), row.state, describe(job)] for job, row in zip(jobs, states, strict=True)
    ]
    done = sum(row.state == "done" for row in states)
    has_failure = any(row.state == "failed" for row in states)
    note = "The cause of a failure is in its run's folder." if has_failure else ""
    title = f"{done:,} of {len(jobs):,} done in {sweep.out}"
    return states, Table(title, ["Index", "State", "Run"], rows, note)
