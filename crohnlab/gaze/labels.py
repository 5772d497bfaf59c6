"""Images' labels and observers' groups: declared, or from their answers by the thesis's rules."""

import numpy as np
import pandas as pd

from crohnlab.data.classes import INCONCLUSIVE, LESION, infer_classes
from crohnlab.gaze.study import Study

NORMAL = "normal"
EXPERT, NOVICE = "expert", "novice"
EXPERT_ACCURACY = 0.8
ABSTENTIONS = ("", "abstain", "abstention", "abstained", "-")


def _regrouped(labels: pd.Series) -> pd.Series:
    """Labels as normal or lesion if one of them means normal, and else in one spelling each.

    An abstention or an inconclusive label becomes empty.
    """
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
    """The answers, with a row for each image and a column for each observer.

    An empty answer is an abstention, and NaN stands for an image that was not shown.
    """
    assert study.answers is not None
    answers = study.answers.cells.assign(label=_regrouped(study.answers.cells["label"]))
    answers = answers.drop_duplicates(["observer", "image", "label"])
    if (repeated := answers.duplicated(["observer", "image"])).any():
        problem = "has two answers from one observer. Keep one."
        raise study.answers.with_cells(answers).error(repeated, "image", problem)
    matrix = answers.pivot(index="image", columns="observer", values="label")
    return matrix.reindex(index=study.images.index, columns=study.observers.index)


def _vote(answers: pd.DataFrame) -> pd.Series:
    """Each image's commonest answer, which is empty for a tie."""
    names = sorted(set(answers.stack().dropna()) - {""})
    counts = np.column_stack(
        [np.zeros(len(answers)), *((answers == name).sum(axis=1) for name in names)]
    )
    clear = (counts == counts.max(axis=1, keepdims=True)).sum(axis=1) == 1
    return pd.Series(
        np.array(["", *names])[counts.argmax(axis=1) * clear], answers.index, dtype=str
    )


def labels_are_declared(study: Study) -> bool:
    """Whether images.csv gives labels, so that no vote is needed."""
    return bool((study.images["label"] != "").any())


def groups_are_declared(study: Study) -> bool:
    """Whether observers.csv gives groups, so that nobody is grouped by accuracy."""
    return bool((study.observers["group"] != "").any())


def lesion_classes(study: Study) -> list[str]:
    """The study's own labels that count as a lesion, each in one spelling."""
    written = study.images["label"]
    if study.answers is not None and not labels_are_declared(study):
        written = study.answers.cells["label"]
    lesions = written[_regrouped(written) == LESION]
    return [name for name in infer_classes(lesions).names if name.lower() != LESION]


def image_labels(study: Study) -> pd.Series:
    """Each image's label by name: as declared, or else by the observers' majority vote.

    If one label means normal, the labels are `normal` and `lesion`. No label is an empty text.
    """
    if labels_are_declared(study) or study.answers is None:
        return _regrouped(study.images["label"])
    return _vote(answer_matrix(study).loc[:, study.observers["votes"]])


def grade_observers(study: Study, count_own_vote: bool = False) -> pd.DataFrame:
    """A row for each observer: `correct`, `answered`, `abstained`, `accuracy`, and the `group`
    that the thesis's rule gives.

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
    """Each observer's group by name: as declared, or else `expert` or `novice` by accuracy.

    Declared groups come first. Grouping by accuracy is partly circular, since looking at the
    lesion gives both the right answer and a high score.
    """
    if groups_are_declared(study) or study.answers is None:
        return study.observers["group"]
    return grade_observers(study, count_own_vote)["group"]
