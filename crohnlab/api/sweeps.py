"""Grids of runs."""

from typing import Any

from crohnlab import __version__
from crohnlab.api.arguments import Location, as_path
from crohnlab.api.result import Result
from crohnlab.errors import UserError, counted

DEFAULT_IMAGE = f"crohnlab:{__version__}"


def sweep(
    config: Location,
    *overrides: str,
    list_only: bool = False,
    index: int | None = None,
    slurm: bool = False,
    wait: bool = False,
    dry_run: bool = False,
    kubernetes: bool = False,
    image: str = DEFAULT_IMAGE,
    data_claim: str = "crohnlab-data",
    runs_claim: str = "crohnlab-runs",
    job_file: Location | None = None,
    overwrite: bool = False,
    **resources: Any,
) -> Result:
    """Train the runs of a grid that are not done, here or on a cluster.

    Each job has its own process, so a script must call this under `if __name__ == "__main__":`.

    Args:
        config: A recipe with a `sweep` section.
        *overrides: Settings as `key=value`, and axes as `sweep.key=[a,b]`.
        list_only: Give each job's state, and train none.
        index: Run only this job, from 0.
        slurm: Submit the jobs to Slurm.
        wait: With `slurm`, return once they have ended.
        dry_run: With `slurm`, write the script and submit nothing.
        kubernetes: Write an Indexed Job, of this `image` and these claims, to `job_file`.
        overwrite: Replace a `job_file` that this verb did not write.
        **resources: What each job asks for: the fields of `crohnlab.sweeps.Resources`.

    Returns:
        Under `runs`, each job's `index`, `state`, `out` and `levels`; or what was submitted.

    Example:
        >>> api.sweep("quick", "data.root=CrohnIPI", "sweep.seed=[0,1,2]", slurm=True, cpus=8)
    """
    if (wait or dry_run) and not slurm:
        raise UserError("--wait and --dry-run go with --slurm. To train nothing, use --list.")

    from crohnlab.sweeps.grid import load_sweep
    from crohnlab.sweeps.resources import Resources

    grid, needs = load_sweep(str(config), overrides), Resources(**resources)

    from crohnlab.sweeps import launch

    jobs = launch.chosen_jobs(grid, index)
    if kubernetes:
        claims, target = (data_claim, runs_claim), as_path(job_file) if job_file else None
        path = launch.write_kubernetes_job(grid, needs, image, claims, target, overwrite)
        said = f"To start its {counted(len(grid.jobs), 'job')}, run: kubectl apply -f {path}"
        return Result({"jobs": len(grid.jobs), "job_file": path}, [said], [path])
    if slurm:
        sent = launch.submit_sweep(grid, jobs, needs, wait, dry_run)
        if dry_run or not wait:
            return Result(sent, [sent.sentence()], [sent.script] if sent.script else [])
    elif not list_only and not launch.train_here(grid, jobs):
        return Result({}, ["The first node has the results."])
    states, listing = launch.list_jobs(grid, jobs)
    is_complete = list_only or all(row.state == "done" for row in states)
    return Result({"runs": states}, [listing], status=0 if is_complete else 1)
