"""Where reading on would mean a guess that could change a result: stop, and offer the answer."""

from dataclasses import replace
from difflib import get_close_matches
from typing import TYPE_CHECKING

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.classes import LESION, crohn_name, spelling_key
from crohnlab.data.identity import NO_VALUE, refuse_undeclared_ids
from crohnlab.data.label_map import EVERY_OTHER, NORMAL_TARGET, SKIP
from crohnlab.errors import UserError, listed

if TYPE_CHECKING:
    from crohnlab.data.frame_set import FrameSet

CLASSES_REMEDY = "If it is a class of its own, list every class in data.classes, or use data.map."
MOST_UNRANKED = 0.01  # of the frames; so few can be left out without changing a figure


def ask_about_ids(frame_set: "FrameSet", data: DataConfig) -> None:
    """Stop if no patients are declared, though a column, a folder or the names could give them."""
    layout = frame_set.layout
    if data.ids != "auto" or layout.is_published:
        return
    frames = frame_set.frames
    # The label as the data gives it, since a map or a binary task may have merged class folders.
    given = layout.sheet.cells.get(frame_set.version, frames["stratum"])
    sheet = frame_set.sheet.with_cells(frames.assign(label=given))
    used = set(frames) - set(frame_set.unused_columns)
    remedies = replace(layout.wording.id_remedies, given_pattern=data.pattern)
    refuse_undeclared_ids(sheet, used, remedies)


def ask_about_labels(frame_set: "FrameSet", data: DataConfig) -> None:
    """Stop if a label may mean that there is none, or if the lesions of a task are in doubt."""
    _ask_about_missing_words(frame_set, data)
    classes, maps_to_lesion = frame_set.classes, LESION in map(str.lower, data.map.values())
    if maps_to_lesion and LESION in classes.names and len(classes.names) > 2:
        others = [name for name in classes.others if name != LESION]
        raise UserError(
            f"data.map sends some labels to {LESION}, while {listed(others)} would stay a class of "
            "its own. Add data.task=binary, or send those labels to a class."
        )
    # A map that only takes labels away leaves the lesions. One that names lesions must name all.
    takes_away = any(label.casefold() not in NO_VALUE for label in data.map)
    if len(frame_set.merged) > 1 and (maps_to_lesion or not takes_away):
        _ask_about_lesions(frame_set, data)


def _ask_about_missing_words(frame_set: "FrameSet", data: DataConfig) -> None:
    entry = frame_set.layout.wording.map.format
    spoken_for = [*(data.classes or ()), data.negative or "", *data.map.values()]
    chosen = {spelling_key(name) for name in spoken_for}
    for name in (*frame_set.classes.names, *frame_set.merged):
        if name.casefold() in NO_VALUE and spelling_key(name) not in chosen:
            raise UserError(
                f"{frame_set.layout.source} has the label '{name}', which may mean that a frame "
                f"has no label. Leave those frames out with {entry(label=name, target=SKIP)}, call "
                f"them normal with {entry(label=name, target=NORMAL_TARGET)}, or keep the class "
                f"with {entry(label=name, target=name)}."
            )


def _ask_about_lesions(frame_set: "FrameSet", data: DataConfig) -> None:
    entry = frame_set.layout.wording.map.format
    lesions = {LESION, *map(spelling_key, data.map.values())}
    doubtful = [
        name
        for name in frame_set.merged
        if not crohn_name(name) and spelling_key(name) not in lesions
    ]
    if doubtful:
        raise UserError(
            f"data.task=binary would count all of these as lesions: {listed(doubtful, 20)}. "
            f"Send each to {LESION}, {NORMAL_TARGET} or {SKIP}, as in "
            f"{entry(label=doubtful[0], target=SKIP)}. If they all are lesions, add "
            f"{entry(label=EVERY_OTHER, target=LESION)}."
        )


def ask_about_unranked(frame_set: "FrameSet", count: int) -> None:
    """Stop if more than a few frames would be left out for showing several kinds of lesion."""
    if count > MOST_UNRANKED * len(frame_set.frames):
        lesions = set(frame_set.classes.others)
        examples = (frame for frame in frame_set.two_labels if len(lesions & {*frame.labels}) > 1)
        first = next(examples, None)
        example = f", as {first.images[0]} has {' and '.join(first.labels)}" if first else ""
        raise UserError(
            f"{frame_set.layout.source}: {count:,} frames have several lesions{example}. The most "
            "severe counts, so list the classes from least to most severe in data.classes, or "
            "set data.task=binary."
        )


def require_trainable_classes(frame_set: "FrameSet", data: DataConfig) -> None:
    """Refuse a class with no frames, a single class, and a class that looks like a typing slip."""
    source, labels = frame_set.layout.source, frame_set.frames["label"]
    counts = labels.value_counts()
    if empty := [name for name in frame_set.classes.names if name not in counts]:
        raise UserError(
            f"{source}: the class {listed(empty)} has no frames. Add some, take it out of "
            "data.classes, or set data.task=binary."
        )
    if len(counts) < 2:
        raise UserError(f"{source} has only one class. A classifier needs two.")
    if data.classes or frame_set.classes.is_crohn:
        return
    for label in counts.index[counts == 1]:
        if meant := get_close_matches(label, counts.index[counts >= 5], n=1, cutoff=0.8):
            problem = f"occurs only once. Did you mean '{meant[0]}'? {CLASSES_REMEDY}"
            raise frame_set.sheet.error(labels == label, "label", problem)
