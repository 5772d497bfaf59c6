"""Which columns of a table hold readers' answers. It goes by what they hold.

Readers answer in one vocabulary, and a comment or a record number does not. Where a column could
be either, the user is asked. A reference or a model answers just as a reader does, so there a name
may raise the question too, though it never settles it.
"""

import json
import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from crohnlab.data.classes import MAX_CLASSES
from crohnlab.data.readers.vocabulary import Vocabulary
from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import Sheet, name_key

# Values that any column of a study might hold, and that therefore do not mark it as a reader's.
PLAIN_CODE = re.compile(r"[-+]?[\d.,]+|[yn]|yes|no|true|false", re.IGNORECASE)
CLEAR_AGREEMENT = 0.4  # Cohen's kappa
NO_PERSON = re.compile(
    r"\b(gold|truth|true|r[eé]f([eé]rence)?|standard|gt|v[eé]rit[eé]|final\w*|majorit\w+|vote"
    r"|adjudicat\w+|label|mod[eè]le?|ai|ia|algo\w*|auto\w*|pr[eé]d\w*|\w*cnn|(res|dense|efficient|mobile|u)?net|network)\b"
)
ROLE_NAMES = ("selector", "consensus")  # these columns have a phase of their own
LEAST_TIMES_OUTVOTED = 8  # if the other readers are, a column that never is may be their majority


class _Answers:
    """One column as a reader's would be: each filled row's first finding, in one spelling."""

    def __init__(self, cells: pd.Series, vocabulary: Vocabulary) -> None:
        findings = vocabulary.findings_by_cell(cells)
        first = {cell: labels[0] for cell, labels in findings.items() if labels}
        keys = {cell: vocabulary.key(label) for cell, label in first.items()}
        self.by_row = cells.map(keys).dropna()
        self.shares = self.by_row.value_counts(normalize=True)
        self.labels = set(keys.values())
        self.known = {keys[cell] for cell, label in first.items() if vocabulary.knows(label)}
        self.is_coded = all(map(PLAIN_CODE.fullmatch, first.values()))

    def share_in(self, labels: set[str]) -> float:
        return self.shares[self.shares.index.isin(labels)].sum()

    def is_like(self, other: "_Answers") -> bool:
        both_know = min(self.share_in(self.known), other.share_in(other.known))
        return max(both_know, min(self.share_in(other.labels), other.share_in(self.labels))) >= 0.5

    def kappa(self, other: "_Answers") -> float:
        return _kappa(*self.by_row.align(other.by_row, join="inner"))

    def codes_for(self, other: "_Answers") -> bool:
        """Whether it agrees with `other` once each value is taken as its commonest label there."""
        codes, labels = self.by_row.align(other.by_row, join="inner")
        meant = labels.groupby(codes).transform(lambda alike: alike.mode().iloc[0])
        return _kappa(meant, labels) >= CLEAR_AGREEMENT


def _kappa(first: pd.Series, second: pd.Series) -> float:
    if first.empty:
        return np.nan
    chance = (first.value_counts(normalize=True) * second.value_counts(normalize=True)).sum()
    return ((first == second).mean() - chance) / (1 - chance) if chance < 1 else np.nan


def find_label_column(sheet: Sheet, candidates: Sequence[str], vocabulary: Vocabulary) -> str:
    """In a table with a row for each reading, the only column that holds nothing but classes."""
    columns = _as_answers(sheet, candidates, vocabulary)
    with_classes = [name for name, column in columns.items() if column.known]
    if len(with_classes) == 1:
        column = columns[with_classes[0]]
        if column.known == column.labels and not column.is_coded:
            return with_classes[0]
    fewest_first = sorted(
        columns, key=lambda name: (len(columns[name].labels) < 2, len(columns[name].labels))
    )
    likeliest = next(iter([*with_classes, *fewest_first]), "NAME")
    others = f" Its other columns are {listed(candidates, most=20)}." if candidates else ""
    raise UserError(
        f"{sheet.source} has no column named label.{others} Rename the one with the answers, or "
        f"give it as in --columns {shlex.quote(f'label={likeliest}')}."
    )


def find_reader_columns(
    sheet: Sheet, candidates: Sequence[str], vocabulary: Vocabulary
) -> list[str]:
    """In a table with a column for each reader, those columns."""
    columns = _as_answers(sheet, candidates, vocabulary)
    groups = _groups_of_like_columns(columns)
    if len(groups) > 1:
        with_classes = [group for group in groups if any(columns[name].known for name in group)]
        groups = with_classes or groups
    if len(groups) != 1:
        raise shape_error(sheet, candidates)
    labels = set().union(*(columns[name].labels for name in groups[0]))
    readers = {
        name: column
        for name, column in columns.items()
        if name in groups[0] or column.share_in(labels | column.known) >= 0.8
    }
    independent = {name: readers[name] for name in readers if name_key(name) not in ROLE_NAMES}
    unlike_people = {*_named_apart(list(independent)), *_never_outvoted(independent)}
    doubtful = [
        name
        for name, column in columns.items()
        if name in unlike_people
        or (_stands_apart(name, readers) if name in readers else _may_answer(column, readers))
    ]
    if doubtful:
        sure = [name for name in readers if name not in doubtful] or list(readers)
        setting = shlex.quote(f"data.readers={json.dumps(sure, ensure_ascii=False)}")
        raise UserError(
            f"{sheet.source}: the column {listed(doubtful)} may or may not be a reader's. Name "
            f"all the readers' columns, as in --readers {shlex.join(sure)}. For fit and audit, "
            f"that is {setting}."
        )
    return list(readers)


def shape_error(sheet: Sheet, candidates: Sequence[str]) -> UserError:
    """The error for a table that is of neither shape."""
    others = f" Its other columns are {listed(candidates, most=20)}." if candidates else ""
    lacking = " ".join(f"{role}=NAME" for role in ("reader", "label") if role not in sheet.cells)
    return UserError(
        f"{sheet.source} does not show who gave which answer.{others} If it has a row for each "
        f"reading, it needs columns named reader and label, or --columns {lacking}. If it has a "
        "column for each reader, name those with --readers, or for fit with data.readers."
    )


def _as_answers(
    sheet: Sheet, candidates: Sequence[str], vocabulary: Vocabulary
) -> dict[str, _Answers]:
    columns = {
        name: _Answers(sheet.cells[name], vocabulary)
        for name in candidates
        if sheet.cells[name].nunique() <= MAX_CLASSES
    }
    return {name: column for name, column in columns.items() if column.labels}


def _groups_of_like_columns(columns: Mapping[str, _Answers]) -> list[list[str]]:
    names = np.array(list(columns), dtype=object)
    alike = np.eye(len(names))
    for (i, first), (j, second) in combinations(enumerate(columns.values()), 2):
        alike[i, j] = first.is_like(second)
    count, group = connected_components(alike, directed=False)
    return [names[group == index].tolist() for index in range(count) if (group == index).sum() > 1]


def _may_answer(column: _Answers, readers: Mapping[str, _Answers]) -> bool:
    """Whether a column with few values uses some of the readers' labels, or codes for them."""
    labels = set().union(*(reader.labels for reader in readers.values()))
    if column.labels & labels or column.known:
        return len(column.labels) <= 2 * len(labels) + 2
    is_as_full = len(column.by_row) >= min(len(reader.by_row) for reader in readers.values()) / 2
    is_a_scale = 2 <= len(column.labels) <= min(len(labels), len(column.by_row) / 10)
    return is_as_full and is_a_scale and any(map(column.codes_for, readers.values()))


def _named_apart(names: Sequence[str]) -> list[str]:
    """The columns named like a reference or a model, or unlike readers who share a title."""
    words = {name: re.findall(r"[^\W\d_]+", name.casefold()) for name in names}
    for_no_person = [name for name in names if NO_PERSON.search(" ".join(words[name]))]
    if 0 < len(for_no_person) < len(names):
        return for_no_person
    titles = Counter(parts[0] for parts in words.values() if parts)
    title, holders = next(iter(titles.most_common(1)), ("", 0))
    if holders < 2 or holders != len(names) - 1:
        return []
    return [name for name in names if words[name][:1] != [title]]


def _never_outvoted(readers: Mapping[str, _Answers]) -> list[str]:
    """A column that always follows the others' majority was probably made from it."""
    if len(readers) < 4:
        return []
    answers = pd.DataFrame({name: reader.by_row for name, reader in readers.items()})
    votes = pd.DataFrame({name: answers.eq(answers[name], axis=0).sum(axis=1) for name in readers})
    outvoted = (answers.notna() & (2 * votes).lt(answers.count(axis=1), axis=0)).sum()
    is_alone = outvoted.sort_values().iloc[1] >= LEAST_TIMES_OUTVOTED
    return [name for name in readers if is_alone and outvoted[name] == 0]


def _stands_apart(name: str, readers: Mapping[str, _Answers]) -> bool:
    """Whether a column that uses the readers' labels does not behave as they do."""
    column, others = readers[name], [readers[other] for other in readers if other != name]
    unshared = column.labels.difference(column.known, *(other.labels for other in others))
    if len(unshared) >= 3 and column.share_in(unshared) >= 0.2:
        return True
    is_only_normal = column.labels == {"N"} and len(column.by_row) < 20
    if not column.is_coded or is_only_normal:
        return False
    # A sex or a flag is coded like a grade, but agrees with no reader beyond chance.
    beyond_chance = np.clip(2.5 / np.sqrt(len(column.by_row)), 0.2, CLEAR_AGREEMENT)
    if any(column.kappa(other) >= beyond_chance for other in others):
        return False
    return any(a.kappa(b) >= CLEAR_AGREEMENT for a, b in combinations(others, 2))
