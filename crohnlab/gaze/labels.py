"""Images' labels and observers' groups: declared, or from their answers by the thesis's rules."""

import numpy as np
import pandas as pd

from crohnlab.data.classes import INCONCLUSIVE, LESION, infer_classes
from crohnlab.files.tables import cell_error
from crohnlab.gaze.study import Study

NORMAL = "normal"
EXPERT, NOVICE = "expert", "novice"
EXPERT_ACCURACY = 0.8
ABSTENTIONS = ("", "abstain", "abstention", "abstained", "-")


def _regrouped(labels: pd.Series) -> pd.Series:
    """Normal or lesion if some label means normal, else one spelling each. Empty: no label."""
    labels = labels.mask(labels.str.lower().isin(ABSTENTIONS), "")
    classes = infer_classes(labels)
    names = {label: classes.find(label) if label else INCONCLUSIVE for label in labels.unique()}
    if classes.negative:
        names = {
            label: name if name == INCONCLUSIVE else NORMAL if name == classes.negative else LESION
            for label, name in names.items()
        }
    return labels.map(names).replace(INCONCLUSIVE, "").astype(str)


def answer_matrix(study: Study) -> pd.DataFrame:
    """Images by observers. Empty is an abstention, and NaN an image that was not shown."""
    assert study.answers is not None
    answers = study.answers.assign(label=_regrouped(study.answers["label"]))
    answers = answers.drop_duplicates(["observer", "image", "label"])
    if (repeated := answers.duplicated(["observer", "image"])).any():
        raise cell_error(answers, repeated, "image", "has two answers from one observer. Keep one.")
    matrix = answers.pivot(index="image", columns="observer", values="label")
    return matrix.reindex(index=study.images.index, columns=study.observers.index)


def _vote(answers: pd.DataFrame) -> pd.Series:
    """The commonest answer; empty for a tie."""
    names = sorted(set(answers.stack().dropna()) - {""})
    counts = np.column_stack(
        [np.zeros(len(answers)), *((answers == name).sum(axis=1) for name in names)]
    )
    clear = (counts == counts.max(axis=1, keepdims=True)).sum(axis=1) == 1
    return pd.Series(
        np.array(["", *names])[counts.argmax(axis=1) * clear], answers.index, dtype=str
    )


def labels_are_declared(study: Study) -> bool:
    return bool((study.images["label"] != "").any())


def image_labels(study: Study) -> pd.Series:
    if labels_are_declared(study) or study.answers is None:
        return _regrouped(study.images["label"])
    return _vote(answer_matrix(study).loc[:, study.observers["votes"]])


def grade_observers(study: Study, count_own_vote: bool = False) -> pd.DataFrame:
    """By observer: correct, answered, abstained, accuracy, and the group that the rule gives.

    With voted labels, an observer's own vote is left out of the truth that grades them, unless
    `count_own_vote`: it would decide the close cases in their favour.
    """
    answers, truth = answer_matrix(study), image_labels(study)
    voters = study.observers.index[study.observers["votes"]]
    rows = {}
    for observer, own in answers.items():
        if not (labels_are_declared(study) or count_own_vote):
            truth = _vote(answers[voters.drop(observer, errors="ignore")])
        graded = own.notna() & (own != "") & (truth != "")
        rows[observer] = {
            "correct": int((own == truth)[graded].sum()),
            "answered": int(graded.sum()),
            "abstained": int((own == "").sum()),
        }
    grades = pd.DataFrame.from_dict(rows, orient="index")
    grades["accuracy"] = grades["correct"] / grades["answered"].replace(0, np.nan)
    return grades.assign(group=np.where(grades["accuracy"] > EXPERT_ACCURACY, EXPERT, NOVICE))


def observer_groups(study: Study, count_own_vote: bool = False) -> pd.Series:
    """Declared groups come first: grouping by accuracy is partly circular, since looking at the
    lesion gives both the right answer and a high score."""
    declared = study.observers["group"]
    if (declared != "").any() or study.answers is None:
        return declared
    return grade_observers(study, count_own_vote)["group"]
