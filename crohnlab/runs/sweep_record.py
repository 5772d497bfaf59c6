"""The list of a sweep's runs: the content of `sweep.json`."""

from dataclasses import dataclass
from pathlib import Path

from crohnlab.errors import UserError
from crohnlab.files.formats import read_versioned, write_versioned
from crohnlab.files.privacy import lock_file
from crohnlab.runs.run import Run

SWEEP_RECORD = "sweep.json"


@dataclass(frozen=True)
class SweepMember:
    """One run of a sweep, which may not have started yet."""

    name: str  # its folder, below the sweep's
    levels: dict[str, str]  # by axis
    run: Run


def is_sweep(folder: Path) -> bool:
    """Whether `sweep` has recorded its runs in this folder."""
    return (folder / SWEEP_RECORD).is_file()


def sweep_members(folder: Path) -> list[SweepMember]:
    """The runs of the sweep in `folder`, in the order of its grid."""
    if not is_sweep(folder):
        raise UserError(f"{folder} holds no sweep. Run `crohnlab sweep` first, or give its `out`.")
    runs = read_versioned(folder / SWEEP_RECORD)["runs"]
    return [SweepMember(name, levels, Run(folder / name)) for name, levels in runs.items()]


def members_or_run(folder: Path) -> list[SweepMember]:
    """A sweep's runs, or else the folder itself as a sweep of one run."""
    return sweep_members(folder) if is_sweep(folder) else [SweepMember(".", {}, Run(folder))]


def record_sweep(folder: Path, levels_by_name: dict[str, dict[str, str]]) -> None:
    """List these runs, and keep listing the earlier ones that have results."""
    with lock_file(folder / ".lock"):
        earlier = sweep_members(folder) if is_sweep(folder) else []
        kept = {
            member.name: member.levels
            for member in earlier
            if member.name in levels_by_name or member.run.metrics.exists()
        }
        write_versioned(folder / SWEEP_RECORD, {"runs": kept | levels_by_name})
