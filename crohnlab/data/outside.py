"""Data from elsewhere, with its labels in the classes of a model that is to be tested on it."""

from dataclasses import replace

from crohnlab.config.data_settings import DataConfig
from crohnlab.data import questions
from crohnlab.data.classes import LESION, Classes, crohn_name
from crohnlab.data.frame_set import FrameSet, read_frame_set
from crohnlab.data.label_map import SKIP, LabelMap
from crohnlab.data.labels import findings_by_cell
from crohnlab.data.layouts import Layout, read_layout
from crohnlab.data.wording import SETTINGS, Wording
from crohnlab.errors import UserError, listed


def load_outside(model: Classes, data: DataConfig, wording: Wording = SETTINGS) -> FrameSet:
    """The frames with their files, and `classes` to score them in.

    Those are the model's classes, or normal and `lesion` if `data.map` sends a label to `lesion`.
    """
    layout = read_layout(data, wording)
    if data.labels not in layout.sheet.cells:
        raise UserError(
            f"{layout.source} has no {data.labels} column. Name it with "
            f"{wording.labels.format(name='NAME')}, or use `predict` for frames with no labels."
        )
    targets = _targets(layout, model, data)
    is_two_way = LESION in targets.values() and LESION not in model.names
    data = replace(data, map=targets, task="binary" if is_two_way else "multiclass")
    frame_set = read_frame_set(data, layout, replace(model, ordered=model.is_crohn))
    frame_set.refuse_repeats()
    questions.ask_about_ids(frame_set, data)
    frame_set.attach_files(data)
    frame_set.count_unlisted(data)
    return frame_set


def _targets(layout: Layout, model: Classes, data: DataConfig) -> dict[str, str]:
    """What becomes of every label in the data."""
    findings = findings_by_cell(layout.sheet.cells[data.labels], [*model.names, *data.map])
    labels = sorted({label for names in findings.values() for label in names})
    label_map = LabelMap(data.map, labels, model.negative)
    targets = {label: _in_model(label_map.translate(label), model) for label in labels}
    if unknown := [label for label, target in targets.items() if not target]:
        choices = dict.fromkeys([*model.names, *([LESION] if model.negative else []), SKIP])
        example = layout.wording.map.format(label=unknown[0], target=model.names[-1])
        raise UserError(
            f"{layout.source} has labels that the model lacks: {listed(unknown, 20)}. Map each, as "
            f"in {example}, to one of: {listed(choices, 20)}."
        )
    return targets


def _in_model(label: str, model: Classes) -> str:
    """The model's class for a label, `lesion`, `skip`, or nothing if it has no such class."""
    if name := model.find(label):
        return name
    is_lesion = label.lower() == LESION or (LESION in model.names and crohn_name(label))
    if model.negative and is_lesion:
        return LESION if len(model.names) > 2 else model.others[0]
    return SKIP if label.lower() == SKIP else ""
