"""A table of readings under its owner's column names, read into the standard ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from crohnlab.data.columns import COLUMN_ALIASES
from crohnlab.data.identity import ID_COLUMNS
from crohnlab.errors import UserError, suggestion
from crohnlab.files.sheets import NoSuchColumn, Sheet, TableSource, name_key, read_sheet

ROLES = ("image", "reader", "label", "phase", "mode", *ID_COLUMNS)
ALIASES = {**COLUMN_ALIASES, "reader": ("rater", "annotator", "observer", "reader id")}
MAX_ROWS = 10_000_000


def read_readings_table(
    source: TableSource, columns: Mapping[str, str], readers: Sequence[str]
) -> Sheet:
    """Read the table, in which `columns` gives the owner's name for any of `ROLES`.

    The columns that `readers` names must be there, and take no role whatever they are called.
    """
    _check_names(columns, readers)
    named = [*columns.values(), *readers]
    claimed = set(map(name_key, named))
    open_roles = [
        role
        for role in ROLES
        if role not in columns
        and role not in claimed
        and not (readers and role in ("reader", "label"))
    ]
    aliases = {
        role: [alias for alias in ALIASES.get(role, ()) if name_key(alias) not in claimed]
        for role in open_roles
    }
    required = named if "image" in columns else ["image", *named]
    try:
        sheet = read_sheet(source, required, open_roles, aliases, MAX_ROWS)
    except NoSuchColumn as error:
        if "image" in columns:
            raise
        remedy = "If the images' column has another name, give it with --columns image=NAME."
        raise UserError(f"{error} {remedy}") from error
    displaced = {role: f"{role} (in the file)" for role in columns}
    cells = sheet.cells.rename(columns=displaced | {name: role for role, name in columns.items()})
    return replace(sheet, cells=cells)


def _check_names(columns: Mapping[str, str], readers: Sequence[str]) -> None:
    for role in columns:
        if role not in ROLES:
            raise UserError(f"--columns: readings have no '{role}'. {suggestion(role, ROLES)}")
    if readers and {"reader", "label"} & set(columns):
        raise UserError(
            "--readers is for a table with a column for each reader, and --columns reader and "
            "label are for one with a row for each reading. Give one or the other."
        )
    seen = set() if "image" in columns else {"image"}
    for name in (*columns.values(), *readers):
        if name_key(name) in seen:
            raise UserError(f"The column '{name}' is given two roles. Name each column once.")
        seen.add(name_key(name))
