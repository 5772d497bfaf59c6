"""Whose frames these are: the ids that a table declares, and what else in it could be one.

An id that goes unnoticed lets one patient's frames fall on both sides of a split. Ids are therefore
sought by their shape, which is values that repeat, and not by a list of names.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pandas as pd

from crohnlab.data.patterns import PathPattern, combined
from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import MISSING_NUMBERS, Sheet, same_spelling

ID_COLUMNS = ("patient", "video", "group")  # from the widest kind to the narrowest
ID_WORD = re.compile("patient|video", re.IGNORECASE)  # decides only where the shape cannot
NO_VALUE = (*MISSING_NUMBERS, "unknown", "?")  # how people write that they have no id or label
SPLIT_NAME = re.compile(
    r"(train(ing)?|val(id(ation)?)?|dev|test(ing)?|holdout)[ _-]?(set|data|images)?"
    r"|(fold|split)[ _-]?\d+",
    re.IGNORECASE,
)
LEAST_IDS = 3  # two values are a sex, a side, or a yes and a no, unless they are written as codes
MOST_CATEGORIES = 6  # so few values may be sites or devices, and more could name patients
MOST_VIDEOS_A_PATIENT = 3  # on average; a category that more videos share is a site or a device
MOST_NAME_PARTS = 8
_NAME_PART = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[^\W_]+"  # a UUID is one part
_NUMBERED_NAME = r"^(?P<prefix>.*?)(?P<opening>[\W_]*)(?P<number>\d+)(?P<closing>\W*)$"


@dataclass(frozen=True)
class IdCandidate:
    """A column, a level of folders or a part of the file names whose values repeat as ids do."""

    place: str  # such as "the column 'Patient No'"
    count: int  # of different values
    examples: tuple[str, ...]
    column: str | None = None  # the column to declare,
    pattern: str | None = None  # or else the pattern that reads it from the paths


@dataclass(frozen=True)
class IdRemedies:
    """How the user of one verb answers the question. `{}` stands for a column or a pattern."""

    column: str  # such as "'data.columns.patient={}'"
    pattern: str  # such as "'data.pattern={}'"
    none: str  # such as "data.ids=none"
    given_pattern: str | None = None  # the user's own, which an offered pattern must not undo

    def offer(self, candidate: IdCandidate) -> str:
        """The setting that declares this candidate."""
        if candidate.column:
            return self.column.replace("{}", candidate.column)
        return self.pattern.replace("{}", combined(self.given_pattern, str(candidate.pattern)))


def id_key(text: str) -> str:
    """What stays of an id when case and padding are ignored. It is empty for a missing id.

    `007`, `7` and `7.0` have one key, and so have `P01` and `p1`. `NA` has none.
    """
    text = text.strip().casefold()
    if text in NO_VALUE:
        return ""
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"^(\d+)[.,]0$", r"\1", text))


def id_keys(ids: pd.Series) -> pd.Series:
    """The `id_key` of each cell."""
    return ids.map({text: id_key(text) for text in ids.unique()})


def respelled_ids(ids: pd.Series) -> list[str]:
    """The ids that are written in more than one way, each as `007 = 7`."""
    spellings = pd.Series(sorted(ids.unique()), dtype=str)
    keys = id_keys(spellings)
    is_respelled = keys.duplicated(keep=False) & (keys != "")
    return [" = ".join(alike) for _, alike in spellings[is_respelled].groupby(keys)]


def same_ids(ids: pd.Series) -> pd.Series:
    """Each id in the commonest of its spellings, and a missing id as an empty cell."""
    return same_spelling(ids, id_key)


def widest_id(cells: pd.DataFrame) -> str | None:
    """The widest kind of id that any row has: patient, else video, else group."""
    present = (column for column in ID_COLUMNS if column in cells)
    return next((column for column in present if (id_keys(cells[column]) != "").any()), None)


def declared_id(sheet: Sheet, remedy: str = "") -> str | None:
    """The sheet's `widest_id`, which every row must have. `remedy` is added to the refusal."""
    column = widest_id(sheet.cells)
    if column and (missing := id_keys(sheet.cells[column]) == "").any():
        is_blank = sheet.cells[column][missing].iloc[0] == ""
        problem = f"is {'empty' if is_blank else 'no id'}, so the frame has no group."
        advice = f"Fill it in, also below merged cells, or remove the column. {remedy}".strip()
        raise sheet.error(missing, column, f"{problem} {advice}")
    return column


def refuse_undeclared_ids(sheet: Sheet, used: Collection[str], remedies: IdRemedies) -> None:
    """Stop if the sheet names no patients, though something in it could be their ids.

    Args:
        sheet: A table with an `image` column. `label` and the id columns are used if it has them.
        used: The other columns whose meaning is known, such as the probabilities.
        remedies: The settings or options to offer.
    """
    candidates = find_id_candidates(sheet.cells, used)
    if not candidates:
        return
    lines = [
        f"  {candidate.place} has {candidate.count:,} values that repeat, such as "
        f"{listed(candidate.examples)}: {remedies.offer(candidate)}"
        for candidate in candidates
    ]
    raise UserError(
        f"{sheet.source} does not say which frames come from one patient, but these could:\n"
        + "\n".join(lines)
        + "\nAdd the one that names patients; write video in place of patient if it names videos. "
        f"If none does, add {remedies.none}."
    )


def find_id_candidates(cells: pd.DataFrame, used: Collection[str] = ()) -> list[IdCandidate]:
    """What could name patients. Declared videos or groups must not already keep them whole."""
    declared = widest_id(cells)
    if declared == "patient":
        return []
    cells = cells.drop_duplicates("image").reset_index(drop=True)
    labels = cells["label"] if "label" in cells else pd.Series("", index=cells.index)
    folders = cells["image"].str.replace(r"/?[^/]*$", "", regex=True)
    # Whatever follows from the class and the split folder says nothing about patients.
    explained = labels + "/" + folders.map({name: _split_of(name) for name in folders.unique()})
    sources = [
        *_columns(cells, {*used}, labels),
        *_folder_levels(folders),
        *_name_parts(cells["image"], folders + "/" + labels),
    ]
    candidates, partitions = [], set()
    for values, place, column, pattern in sources:
        values = values[values != ""]
        count = values.nunique()
        if not 2 <= count < len(values) or _follows_from(values, explained):
            continue
        if "fold" in cells and (values == cells["fold"][values.index]).all():
            continue
        values = same_spelling(values)
        if declared and not _could_be_patients(values, id_keys(cells[declared])[values.index]):
            continue
        partition = pd.factorize(values)[0].tobytes()
        if partition not in partitions:
            partitions.add(partition)
            examples = tuple(value[:30] for value in values.unique()[:2])
            candidates.append(IdCandidate(place, values.nunique(), examples, column, pattern))
    # `ulcer_p1` would make two patients of one, so what leaves the class out is offered first.
    class_names = [name.casefold() for name in labels.unique() if len(name) > 2]
    return sorted(
        candidates,
        key=lambda candidate: any(name in candidate.examples[0].casefold() for name in class_names),
    )


_Source = tuple[pd.Series, str, str | None, str | None]  # values, place, column, pattern


def _split_of(folder: str) -> str:
    return next((name for name in folder.split("/") if SPLIT_NAME.fullmatch(name)), "")


def _follows_from(values: pd.Series, causes: pd.Series) -> bool:
    return bool(values.groupby(causes[values.index]).nunique().max() == 1)


def _could_be_patients(values: pd.Series, videos: pd.Series) -> bool:
    """Whether the values stand to the declared videos or groups as patients might."""
    count, video_count = values.nunique(), videos.nunique()
    if _follows_from(values, videos):  # each video has one value
        is_category = count <= MOST_CATEGORIES and count * MOST_VIDEOS_A_PATIENT < video_count
        return LEAST_IDS <= count < video_count and not is_category
    # A few "videos" may be each patient's first and second, and a few "groups" the study's arms.
    frames_a_pair = len(values) / (values + "/" + videos).nunique()
    return video_count <= MOST_CATEGORIES and count > video_count and frames_a_pair >= 2


def _are_codes(distinct: pd.Series) -> bool:
    """Whether values are written like `P7` or `1042`, and not as words, notes or flags."""
    is_code = distinct.str.fullmatch(r"(\S+ )?\S*\d\S*")
    return bool(is_code.all()) and not distinct.str.fullmatch(r"-?[012]([.,]0)?").all()


def _columns(cells: pd.DataFrame, used: set[str], labels: pd.Series) -> Iterator[_Source]:
    class_names = set(id_keys(labels))
    for column in cells:
        if column in {"image", "label", "fold", "mask", *ID_COLUMNS, *used}:
            continue
        values = cells[column].astype(str)
        is_filled = id_keys(values) != ""
        distinct = pd.Series(values[is_filled].unique(), dtype=str)
        is_sparse = 2 * is_filled.sum() < len(cells)
        if len(distinct) < 2 or (is_sparse and _describes_a_class(values[is_filled], labels)):
            continue
        is_named_so = ID_WORD.search(str(column)) and distinct.str.isdigit().all()
        if (len(distinct) < LEAST_IDS or is_sparse) and not (is_named_so or _are_codes(distinct)):
            continue
        are_fractions = (
            distinct.str.fullmatch(r"-?0?[.,]\d+|-?\d+[.,]\d{3,}|.*\de-\d+").mean() > 0.5
        )
        are_labels = set(id_keys(distinct)) <= class_names
        are_splits = all(map(SPLIT_NAME.fullmatch, distinct))
        if not (are_fractions or are_labels or are_splits):
            values = values.where(is_filled)
            # A spreadsheet's merged cells hold an id only in their first row.
            values = values.ffill() if is_sparse and values.dropna().is_unique else values
            yield values.dropna(), f"the column '{column}'", str(column), None


def _describes_a_class(values: pd.Series, labels: pd.Series) -> bool:
    """Whether these are numbers that only some classes have, such as a lesion's box or size."""
    of_some_classes = labels[values.index].nunique() < labels.nunique()
    return of_some_classes and bool(values.str.fullmatch(r"-?[\d.,]+").all())


def _folder_levels(folders: pd.Series) -> Iterator[_Source]:
    """Each level of folders, counted upwards from the file."""
    names = {folder: folder.split("/")[::-1] for folder in folders.unique()}
    for level in range(max(map(len, names.values()))):
        at_level = {folder: "".join(parts[level : level + 1]) for folder, parts in names.items()}
        if not all(SPLIT_NAME.fullmatch(name) for name in at_level.values() if name):
            pattern = "/".join(["{patient}", *["*" for _ in range(level + 1)]])
            yield folders.map(at_level), "a level of folders", None, pattern


def _name_parts(paths: pd.Series, series: pd.Series) -> Iterator[_Source]:
    """`series` is shared by the frames of one class in one folder."""
    names = paths.str.replace(r"^.*/", "", regex=True)
    stems = names.str.replace(r"\.[A-Za-z]{3,4}$", "", regex=True)
    for rows, pattern in _name_patterns(stems):
        ending = ".*" if (stems[rows] != names[rows]).all() else ""
        parsed = PathPattern.parse(pattern + ending, "A suggested pattern")
        values = parsed.extract(names[rows])["patient"]
        values = values[values != ""]
        # A number that starts again in each series repeats too, but never within one.
        repeats_in_a_series = (series[values.index] + "/" + values).duplicated().any()
        distinct = pd.Series(values.unique(), dtype=str)
        are_enough = len(distinct) >= LEAST_IDS or _are_codes(distinct)
        if repeats_in_a_series and are_enough and len(distinct) <= 0.75 * len(values):
            yield values, "a part of the file names", None, parsed.text


def _name_patterns(stems: pd.Series) -> Iterator[tuple[pd.Index, str]]:
    """For each common shape of name: what stands before its last number, and then each part."""
    shapes = stems.str.replace(r"[{}*]", "", regex=True).str.replace(_NAME_PART, "*", regex=True)
    shares = shapes.value_counts(normalize=True)
    for shape in shares.index[shares >= 0.1]:
        rows = stems.index[shapes == shape]
        numbered = stems[rows].str.extract(_NUMBERED_NAME).dropna()
        numbered = numbered[numbered["prefix"] != ""]
        if 2 * len(numbered) > len(rows):
            opening, closing = numbered[["opening", "closing"]].mode().iloc[0]
            if not set(opening + closing) & set("{}*"):
                yield rows, f"{{patient}}{opening}{{frame}}{closing}"
        starts = [match.start() for match in re.finditer(r"\*", shape)]
        for start in starts if 1 < len(starts) <= MOST_NAME_PARTS else ():
            yield rows, f"{shape[:start]}{{patient}}{shape[start + 1 :]}"
