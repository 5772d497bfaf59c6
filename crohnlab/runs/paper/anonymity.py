"""Which columns and values may be published."""

import re
from collections.abc import Mapping

import pandas as pd

from crohnlab.data.identity import ID_COLUMNS
from crohnlab.runs.figures import Subset
from crohnlab.runs.subsets import EMPTY

LEAST_SHARING = 3  # a value that fewer groups have could name one of them
_ID_WORDS = {"id", "ids", "no", "nr", "num", "number", "code", "name", "surname", "initials", "mrn"}
_ID_WORDS |= {"birth", "birthdate", "dob", "date", "path", "file", "filename", "folder", "image"}
_LIKE_A_DATE_OR_FILE = r"\d+[-/.]\d+[-/.]\d+|^[/~]|\\|/.*/|\w\.[A-Za-z][A-Za-z\d]{1,3}$|@"


def may_identify(values: pd.Series) -> bool:
    """Whether a column's name or its text looks like ids, names, dates or files.

    Such a column is never published. Other columns' values must still be shared by several groups.
    """
    name = str(values.name)
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    is_named_so = name.casefold() in ID_COLUMNS or bool(_ID_WORDS & set(words))
    distinct = pd.Series(values.unique(), dtype=str)
    return is_named_so or bool(distinct.str.contains(_LIKE_A_DATE_OR_FILE).any())


def without_rare_names(subsets: Mapping[str, Subset]) -> dict[str, Subset]:
    """The same figures, with a number in place of each value that too few groups share."""
    return {
        name if subset.groups >= LEAST_SHARING or name == EMPTY else f"Unnamed {position}": subset
        for position, (name, subset) in enumerate(subsets.items(), 1)
    }
