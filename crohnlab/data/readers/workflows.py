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
from crohnlab.files.sheets import TableSource, file_of, write_csv


@dataclass(frozen=True)
class ReadingsSource:
    """A table of readings, with the arguments that `read_readings` needs for it."""

    table: TableSource
    classes: Sequence[str] | None = None
    negative: str | None = None
    columns: Mapping[str, str] | None = None
    readers: Sequence[str] | None = None

    def read(self) -> Readings:
        """Read the table. Classes and columns may be given as numbers, as in a DataFrame."""
        return read_readings(
            self.table,
            _as_text(self.classes),
            None if self.negative is None else str(self.negative),
            {role: str(name) for role, name in (self.columns or {}).items()},
            _as_text(self.readers),
        )

    def guard(self, verb: str, out: Path | None, overwrite: bool) -> AbstractContextManager[None]:
        """Protects the table, and any file at `out` that the verb did not write."""
        if out and out.suffix.lower() in (".xlsx", ".xlsm", ".xls"):
            raise UserError(f"`{verb}` writes CSV, and {out} names a workbook. End it with .csv.")
        inputs = [file_of(self.table)] if isinstance(self.table, Path) else []
        return own_outputs(verb, [out] if out else [], overwrite, inputs)


def _as_text(names: Sequence[str] | None) -> list[str]:
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(map(str, names))


def study_agreement(
    source: ReadingsSource, pattern: str | None, no_ids: bool, out: Path | None, overwrite: bool
) -> Agreement:
    """Measure the readers' agreement, and write the frames on which they differ to `out`."""
    with source.guard("agreement", out, overwrite):
        readings = with_pattern(source.read(), pattern) if pattern else source.read()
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
