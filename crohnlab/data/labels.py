"""From the cells of a table to one class for each frame."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import pandas as pd

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.classes import (
    INCONCLUSIVE,
    LESION,
    Classes,
    crohn_name,
    infer_classes,
    spelling_key,
    split_findings,
)
from crohnlab.data.fold_checks import TwoLabels
from crohnlab.data.identity import ID_COLUMNS, id_keys
from crohnlab.data.label_map import SKIP, LabelMap
from crohnlab.data.layouts import Layout
from crohnlab.data.wording import Wording
from crohnlab.errors import counted, listed, suggestion
from crohnlab.files.sheets import Sheet

SKIPPED, UNRANKED = "\0skipped", "\0unranked"  # no class can have these names

Findings = tuple[str, ...]


@dataclass
class Labelled:
    """A row for each frame. Its label columns hold a class, or why there is none.

    The reasons are an empty cell, `INCONCLUSIVE`, `SKIPPED` and `UNRANKED`.
    """

    cells: pd.DataFrame
    classes: Classes
    two_labels: list[TwoLabels] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def findings_by_cell(cells: Iterable[str], whole: Iterable[str] = ()) -> dict[str, Findings]:
    """The findings in each distinct cell. The labels in `whole` are never split."""
    distinct = set(cells) - {""}
    unsplit = {spelling_key(label) for label in whole}
    known = unsplit | {spelling_key(cell) for cell in distinct}
    return {"": ()} | {
        cell: (cell,) if spelling_key(cell) in unsplit else tuple(split_findings(cell, known))
        for cell in sorted(distinct)
    }


def label_frames(
    sheet: Sheet, columns: list[str], layout: Layout, data: DataConfig, classes: Classes | None
) -> Labelled:
    """Split cells into findings, map them, and keep each frame's most severe.

    Args:
        sheet: The layout's rows, with any label versions from readings.
        columns: The columns of labels.
        layout: Where the rows came from.
        data: The map, any declared classes, and in `folds_by` any column that gives the folds.
        classes: The classes, if they are a model's and so not to be inferred.
    """
    counts = Counter(sheet.cells[columns].to_numpy().ravel())
    findings = _mapped_findings(counts, layout, data, classes)
    are_inferred = classes is None and not data.classes
    classes = _classes_of(findings, counts, layout, data, classes)
    cells = sheet.cells.copy()
    for column in columns:
        cells[column] = _as_classes(sheet, column, findings, classes, layout.wording)
    merged = _merge_rows(cells, columns, data)
    two_labels = [
        TwoLabels([image], sorted(names - {SKIPPED, INCONCLUSIVE}))
        for image, names in zip(merged["image"], merged[columns[-1]], strict=True)
        if len(names) > 1 and len(names - {SKIPPED, INCONCLUSIVE}) > 1
    ]
    notes = []
    if extra_rows := len(cells) - len(merged):
        rows = counted(extra_rows, "row repeats", "rows repeat")
        notes.append(f"{rows} a frame. Each frame's rows were joined.")
    winners = {classes.negative}
    for column in columns:
        chosen = {names: _most_severe(names, classes, data) for names in set(merged[column])}
        merged[column] = pd.Series([chosen[names] for names in merged[column]], merged.index, str)
        winners |= set(chosen.values())
    outranked = [name for name in classes if name not in winners]
    if are_inferred and outranked and data.task != "binary":
        notes.append(f"{listed(outranked)} is no class, since it is no frame's worst finding.")
        classes = replace(classes, names=tuple(name for name in classes if name in winners))
    return Labelled(merged, classes, two_labels, notes)


def _mapped_findings(
    cells: Iterable[str], layout: Layout, data: DataConfig, classes: Classes | None
) -> dict[str, Findings]:
    declared = classes.names if classes else data.classes or ()
    if layout.as_format_1:  # it split no cell, and took NC as a doubt in any vocabulary
        is_class = "nc" in map(spelling_key, declared)
        doubts = {cell for cell in cells if spelling_key(cell) == "nc" and not is_class}
        return {cell: (INCONCLUSIVE if cell in doubts else cell,) for cell in cells} | {"": ()}
    findings = findings_by_cell(cells, [*declared, *data.map])
    labels = sorted({label for names in findings.values() for label in names})
    label_map = LabelMap(data.map, labels, classes.negative if classes else data.negative)

    def translate(label: str) -> str:
        target = label_map.translate(label)
        return SKIPPED if target == SKIP and label_map.names(label) else target

    return {cell: tuple(map(translate, names)) for cell, names in findings.items()}


def _classes_of(
    findings: dict[str, Findings],
    counts: Counter[str],
    layout: Layout,
    data: DataConfig,
    classes: Classes | None,
) -> Classes:
    """The classes. Labels that were mapped to `lesion` form one more, which comes last."""
    labels: Counter[str] = Counter()
    for cell, count in counts.items():
        labels.update(dict.fromkeys(set(findings[cell]) - {SKIPPED}, count))
    has_mapped_lesions = LESION in labels and LESION in map(str.lower, data.map.values())
    if has_mapped_lesions:
        del labels[LESION]
    if classes is None:
        if layout.kind == "release" and not data.map:  # any other label is a slip of the hand
            labels = Counter({label: 1 for label in labels if crohn_name(label)})
        classes = infer_classes(labels, data.classes, data.negative)
        if len(classes) == len(labels) == 1:  # `normal` alone does not make the list Crohn's
            classes = Classes((*labels,)).with_negative(data.negative)
    if has_mapped_lesions and not classes.find(LESION):
        return replace(classes, names=(*classes.names, LESION))
    return classes


def _as_classes(
    sheet: Sheet, column: str, findings: dict[str, Findings], classes: Classes, wording: Wording
) -> pd.Series:
    """Each cell as the set of classes that it names."""
    cells = sheet.cells[column]
    distinct = cells.unique()
    labels = dict.fromkeys(label for cell in distinct for label in findings[cell])
    names = {label: label if label == SKIPPED else classes.find(label) for label in labels}
    if unknown := [label for label, name in names.items() if name is None]:
        first, *others = unknown
        cell = next(cell for cell in distinct if first in findings[cell])
        subject = "is" if first == cell else f"gives '{first}', which is"
        also = f" The other unknown labels are: {listed(others, 20)}." if others else ""
        raise sheet.error(
            cells == cell,
            column,
            f"{subject} not a known class. {suggestion(first, classes.names)}{also} Send each to a "
            f"class, as in {wording.map.format(label=first, target='CLASS')}, or list every class "
            "in data.classes.",
        )
    sets = {cell: frozenset(names[label] for label in findings[cell]) for cell in distinct}
    return pd.Series([sets[cell] for cell in cells], index=cells.index, dtype=object)


def _merge_rows(cells: pd.DataFrame, columns: list[str], data: DataConfig) -> pd.DataFrame:
    """Join the rows of one frame, as a table with a row for each box or finding has them.

    Rows that disagree about the frame's ids, fold or mask stay apart, for `audit` to report.
    """
    repeated = cells[cells["image"].duplicated(keep=False)]
    if repeated.empty:
        return cells
    keys = [repeated["image"], *(id_keys(repeated[name]) for name in ID_COLUMNS if name in cells)]
    keys += [repeated[data.folds_by]] if data.folds_by in cells else []
    if "mask" in cells:
        any_mask = repeated["mask"].groupby(repeated["image"]).transform("max")
        cells.loc[repeated.index, "mask"] = repeated["mask"].where(repeated["mask"] != "", any_mask)
        keys.append(cells.loc[repeated.index, "mask"])
    frames = repeated.groupby(keys, sort=False).ngroup()
    for column in columns:
        unions: dict[int, frozenset[str]] = {}
        for frame, names in zip(frames, repeated[column], strict=True):
            unions[frame] = unions.get(frame, frozenset()) | names
        cells.loc[repeated.index, column] = pd.Series([unions[f] for f in frames], frames.index)
    return cells.drop(index=frames.index[frames.duplicated()])


def _most_severe(names: frozenset[str], classes: Classes, data: DataConfig) -> str:
    severity = {SKIPPED: -3.0, **classes.severity}
    lesions = [name for name in names if severity[name] >= 0]
    if len(lesions) > 1 and not classes.ordered and data.task != "binary":
        return UNRANKED
    return max(names, key=severity.__getitem__, default="")
