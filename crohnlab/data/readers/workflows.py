"""The work of the `agreement` and `labels` verbs, from a table of readings to their files."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from crohnlab.data.columns import PHASES
from crohnlab.data.readers.agreement import Agreement, discordant_frames, measure_agreement
from crohnlab.data.readers.label_versions import LabelCounts, drop_undecided, label_versions
from crohnlab.data.readers.patients import refuse_unnamed_patients, with_pattern
from crohnlab.data.readers.readings import Readings, read_readings
from crohnlab.errors import UserError
from crohnlab.files.outputs import own_outputs
from crohnlab.files.sheets import TableSource, write_csv


@dataclass(frozen=True)
class ReadingsSource:
    """A table of readings, with the arguments that `read_readings` needs for it."""

    table: TableSource
    classes: Sequence[str] | None = None
    negative: str | None = None
    columns: Mapping[str, str] | None = None
    readers: Sequence[str] | None = None

    def read(self) -> Readings:
        """Read the table. The normal class and the columns may be numbers, as in a DataFrame."""
        return read_readings(
            self.table,
            self.classes,
            None if self.negative is None else str(self.negative),
            {role: str(name) for role, name in (self.columns or {}).items()},
            self.readers,
        )

    def guard(self, verb: str, out: Path | None, overwrite: bool) -> AbstractContextManager[None]:
        """Protects the table, and any file at `out` that the verb did not write."""
        if out and out.suffix.lower() in (".xlsx", ".xlsm", ".xls"):
            raise UserError(f"`{verb}` writes CSV, and {out} names a workbook. End it with .csv.")
        return own_outputs(verb, [out] if out else [], overwrite, [self.table])


def study_agreement(
    source: ReadingsSource, pattern: str | None, no_ids: bool, out: Path | None, overwrite: bool
) -> Agreement:
    """Measure the readers' agreement, and write the frames on which they differ to `out`."""
    with source.guard("agreement", out, overwrite):
        readings = source.read()
        if pattern:
            readings = with_pattern(readings, pattern)
        if not no_ids:
            refuse_unnamed_patients(readings)
        agreement = measure_agreement(readings)
        if out:
            write_csv(out, discordant_frames(readings).reset_index())
    return agreement


def write_labels(
    source: ReadingsSource, out: Path, keep_inconclusive: bool, overwrite: bool
) -> LabelCounts:
    """Write each frame's label in each phase, and count them."""
    with source.guard("labels", out, overwrite):
        readings = source.read()
        versions = label_versions(readings)
        phases = [phase for phase in PHASES if phase in versions]
        versions, excluded = drop_undecided(versions, [] if keep_inconclusive else phases)
        write_csv(out, versions.reset_index())
    return LabelCounts(
        items=len(versions),
        classes=readings.classes.names,
        versions={phase: versions[phase].value_counts().to_dict() for phase in phases},
        excluded=dict(excluded),
        assisted_left_out=readings.assisted,
        notes=readings.notes,
    )
