"""What the user says of their own tables: which column is which, and where the ids are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from crohnlab.data.identity import ID_COLUMNS, NO_VALUE
from crohnlab.data.wording import Wording
from crohnlab.errors import UserError, suggestion
from crohnlab.files.sheets import TableSource
from crohnlab.runs.predictions import PREFIX

ROLES = ("image", "label", *ID_COLUMNS, "fold", "consensus")
# As a label or a diagnosis, "none" and "-" may mean no disease, so they are not missing values.
UNKNOWN = frozenset(NO_VALUE) - {"none", "-"}
WORDING = Wording(
    column="--columns '{role}={name}'",
    labels="--columns 'label={name}'",
    manifest="--labels '{}'",
    pattern="--pattern '{}'",
    no_ids="--no-ids",
    some_ids="--some-ids",
    map="--map '{label}={target}'",
)


@dataclass(frozen=True, eq=False)
class TableOptions:
    """How to read tables of predictions, or the table of outside data.

    Attributes:
        labels: A second table, whose columns are added by image, or else by patient or video.
        columns: The table's own name for a role such as `patient`, or for a `p_CLASS` column.
        pattern: What the frames' paths say, as in `{video}_{frame}.jpg`.
        no_ids: The user's word that nothing in the table names a patient.
        some_ids: The user's word that only some frames of outside data have an id.
    """

    labels: TableSource | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    pattern: str | None = None
    no_ids: bool = False
    some_ids: bool = False

    @property
    def ids(self) -> Literal["auto", "none", "some"]:
        """The user's word on ids, as `data.ids` gives it."""
        return "none" if self.no_ids else "some" if self.some_ids else "auto"

    def __post_init__(self) -> None:
        if self.no_ids and self.some_ids:
            raise UserError("--no-ids and --some-ids contradict each other. Give one.")
        for role in self.columns:
            if role not in ROLES and not role.startswith(PREFIX):
                hint = suggestion(role, [*ROLES, f"{PREFIX}CLASS"])
                raise UserError(f"--columns cannot name a column for '{role}'. {hint}")
