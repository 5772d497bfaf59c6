"""Any command that takes `--index`, run as Slurm arrays."""

import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crohnlab.errors import UserError, counted, listed
from crohnlab.files.atomic import write_text
from crohnlab.sweeps.resources import Resources

TIME = r"(\d+-)?\d+(:\d+){0,2}"
MOST_RESTARTS = 100  # or else a job whose epoch outlasts the time limit would return for ever
SCRIPT = """#!/bin/bash
{directives}
runs=({indices})
index=${{runs[${{1:-0}} + SLURM_ARRAY_TASK_ID]}}
cd {folder} || exit
{rendezvous}
# Slurm requeues a pre-empted job itself. USR1 warns of the time limit. Either way, the next start
# resumes. One task's SLURM_JOB_ID is the array's own, and would requeue every task.
requeue() {{
  if ((${{SLURM_RESTART_COUNT:-0}} < {most_restarts})); then
    scontrol requeue "${{SLURM_ARRAY_JOB_ID}}_${{SLURM_ARRAY_TASK_ID}}"
  fi
}}
trap requeue USR1
{command} --index "$index" &
worker=$!
# A signal ends a wait, but not the worker.
until wait "$worker"; status=$?; ! kill -0 "$worker" 2>/dev/null; do :; done
exit "$status"
"""
RENDEZVOUS = """MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_ADDR MASTER_PORT=$((20000 + SLURM_JOB_ID % 1000 * 10))"""


@dataclass(frozen=True)
class Submission:
    """What was handed to Slurm."""

    jobs: int
    arrays: list[str]  # their ids
    script: Path | None

    def sentence(self) -> str:
        """The submission in words."""
        if not self.jobs:
            return "Every run is done."
        jobs = counted(self.jobs, "job")
        if not self.arrays:
            return f"The script holds {jobs}, and nothing was submitted."
        return f"Submitted {jobs} as {listed(self.arrays)}. The logs go beside the script."


def write_script(
    folder: Path,
    words: Sequence[str],
    indices: Sequence[int],
    resources: Resources,
    gpus: int,
    nodes: int = 1,
) -> Path:
    """Write a script in `folder` whose tasks each run `crohnlab WORDS --index N`."""
    if not re.fullmatch(TIME, resources.time, re.ASCII):
        raise UserError(
            f"--time cannot be '{resources.time}'. Write it like 4:00:00 or 2-00:00:00."
        )
    if "\\" in folder.as_posix():
        raise UserError(f"Slurm cannot log to {folder}. Choose an out with no backslash.")
    try:
        container = shlex.split(resources.container)
    except ValueError as error:
        raise UserError(f"--container: {error}. Quote it as you would in a shell.") from error
    options = {
        "job-name": "crohnlab",
        "time": resources.time,
        "nodes": nodes,
        "ntasks-per-node": 1,
        "cpus-per-task": resources.cpus,
        "mem": resources.memory_gb and f"{resources.memory_gb}G",
        "gres": gpus and f"gpu:{gpus}",
        "signal": "B:USR1@60",
        "open-mode": "append",
    }
    directives = [f"--{name}={value}" for name, value in options.items() if value] + ["--requeue"]
    if nodes > 1 and container[:1] != ["srun"]:
        container = ["srun", "--kill-on-bad-exit", *container]
    python = "python" if resources.container else sys.executable
    script = SCRIPT.format(
        directives="\n".join(f"#SBATCH {directive}" for directive in directives),
        indices=" ".join(map(str, indices)),
        folder=shlex.quote(str(Path.cwd())),
        rendezvous=RENDEZVOUS if nodes > 1 else "",
        most_restarts=MOST_RESTARTS,
        command=shlex.join([*container, python, "-m", "crohnlab", *words]),
    )
    write_text(folder / "job.sh", script)
    return folder / "job.sh"


def require_slurm() -> None:
    """Refuse to go on where jobs cannot be submitted."""
    if not shutil.which("sbatch"):
        raise UserError("There is no sbatch here. Submit from a login node, or add --dry-run.")


def submit(script: Path, count: int, resources: Resources, wait: bool) -> list[str]:
    """Submit `count` tasks, in as many arrays as the cluster's limit needs. Gives their ids."""
    settings = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True)
    if not (limit := re.search(r"^MaxArraySize\s*=\s*([1-9]\d*)", settings.stdout, re.MULTILINE)):
        raise UserError(f"Slurm does not answer, or allows no arrays. {settings.stderr}".strip())
    ids: list[str] = []
    size, submissions = int(limit[1]), []
    logs = str(script.parent).replace("%", "%%")
    throttle = f"%{resources.parallel}" if resources.parallel else ""
    for offset in range(0, count, size):
        array = f"--array=0-{min(size, count - offset) - 1}{throttle}"
        options = [
            "--parsable",
            array,
            f"--output={logs}/%A_%a.log",
            *(["--wait"] if wait else []),
            *resources.sbatch,
        ]
        process = subprocess.Popen(
            ["sbatch", *options, script.name, str(offset)],
            cwd=script.parent,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        assert process.stdout is not None
        if not (line := process.stdout.readline().strip()):
            queued = f" Already queued: {', '.join(ids)}." if ids else ""
            cause = " ".join(process.communicate()[1].split())
            raise UserError(
                f"Slurm refuses {script}: {cause}. Check --gpus, --cpus and --time.{queued}"
            )
        ids.append(line.split(";")[0])
        submissions.append(process)
    for process in submissions:
        process.communicate()
    return ids
