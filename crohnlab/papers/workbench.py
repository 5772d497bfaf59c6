"""What a table is made from: the data, and sweeps that are trained when it asks for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from crohnlab.config.data_settings import DataConfig
from crohnlab.config.loading import resolve, with_overrides
from crohnlab.config.schema import Config
from crohnlab.data.frame_set import read_frame_set
from crohnlab.data.layouts import Layout, read_layout
from crohnlab.data.phases import LacksLabels
from crohnlab.errors import UserError, counted, listed
from crohnlab.runs.run import Run
from crohnlab.sweeps.grid import Job, load_sweep
from crohnlab.sweeps.launch import submit_sweep, train_here
from crohnlab.sweeps.resources import Resources
from crohnlab.sweeps.runner import describe, job_state

MISSING = "not available"
SMALL = [
    "data.size=32",
    "data.n_folds=2",
    "model.pretrained=false",
    "optim.lr=5e-3",
    "trainer.max_epochs=3",
]


@dataclass
class Workbench:
    """What a table is asked to use, and what it has noted and trained so far."""

    data: Path
    runs: Path
    cluster: Resources | None = None  # what each job asks Slurm for; without it, they run here
    small: bool = False
    overrides: Sequence[str] = ()
    gaze: Path | None = None
    generic: Path | None = None
    notes: list[str] = field(default_factory=list)
    synthetic: bool = False
    trained: list[Path] = field(default_factory=list)

    @cached_property
    def data_config(self) -> DataConfig:
        """The data's settings, with the user's overrides."""
        own = [override for override in self.overrides if override.startswith("data.")]
        return resolve(with_overrides(Config(), [f"data.root={self.data}", *own])).data

    @cached_property
    def layout(self) -> Layout:
        """How the data set is laid out."""
        return read_layout(self.data_config)

    def train(
        self, recipe: str, small: Sequence[str], settings: Sequence[str] = ()
    ) -> tuple[Path, list[tuple[dict[str, str], Run]]]:
        """The sweep's folder, and the levels and folder of each run that the data allows.

        `small` is what the small setting changes in this recipe, beyond `SMALL`.
        """
        name = self.data.resolve().name + ("-small" if self.small else "")
        given = [f"data.root={self.data}", f"out={self.runs / name / recipe}", *settings]
        sweep = load_sweep(
            recipe, [*given, *([*SMALL, *small] if self.small else []), *self.overrides]
        )
        lacking: dict[str, str | None] = {}
        jobs = []
        for job in sweep.jobs:
            key = repr((job.config.data.labels, job.config.data.task, job.config.mask_use))
            if key not in lacking:
                lacking[key] = self._lacks(job)
            if lacking[key] is None:
                jobs.append(job)
        self.notes += filter(None, lacking.values())
        if jobs:
            if self.cluster:
                submit_sweep(sweep, jobs, self.cluster, wait=True)
            else:
                train_here(sweep, jobs)
            self.trained.append(sweep.out)
        if failed := [describe(job) for job in jobs if job_state(job) != "done"]:
            raise UserError(
                f"{counted(len(failed), 'run')} in {sweep.out} did not finish: "
                f"{listed(failed, 3)}. See failure*.txt in each one's folder, and run this again."
            )
        runs = {job.folder: (job.levels, Run(Path(job.config.out))) for job in jobs}
        self.synthetic |= any(run.record.synthetic for _, run in runs.values())
        return sweep.out, list(runs.values())

    def _lacks(self, job: Job) -> str | None:
        """What the data does not have for this run. Data that is faulty raises instead."""
        try:
            frames = read_frame_set(job.config.data).frames
        except LacksLabels:
            return f"The data has no {job.config.data.labels} labels, which come from readings."
        if job.config.mask_use == "required" and not ("mask" in frames and frames["mask"].any()):
            return "The data has no masks."
        return None


def beside_quoted(titles: Iterable[str]) -> list[str]:
    """Column headings in which each of our figures is followed by the paper's."""
    return [heading for title in titles for heading in (title, f"{title} (quoted)")]
