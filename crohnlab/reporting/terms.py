"""Plain explanations of the terms that reports share."""

import re
from collections.abc import Iterable

SHARED_TERMS = {
    "95% interval": "The two numbers in brackets. They give the range in which the true figure "
    "plausibly lies, given how much the patients, or other units, differ.",
    "Accuracy": "The share of all cases that were classed right.",
    "AUROC": "The area under the ROC curve: how often a positive case scores higher than a "
    "negative one. 0.5 is chance and 1 is perfect.",
    "Average precision": "The precision averaged over all sensitivities. Chance equals the share "
    "of positive cases, and 1 is perfect.",
    "Balanced accuracy": "The mean of each class's sensitivity, so that rare classes count as much "
    "as common ones.",
    "Brier score": "The mean squared error of the predicted probabilities. 0 is perfect.",
    "Calibration": "Whether probabilities mean what they say: of the cases that are given 80%, "
    "about 80% should be positive.",
    "Epoch": "One pass through the training frames.",
    "F1": "The harmonic mean of precision and sensitivity.",
    "Fold": "One part of the data in cross-validation. Each fold is tested by a network that "
    "trained on the other folds.",
    "Holdout": "Groups that were set aside before training, and that no network learned from.",
    "Holm": "A correction of p-values for the number of tests that were made.",
    "Kappa": "Agreement beyond chance. 0 is chance and 1 is full agreement.",
    "Leak": "Frames of one patient, or copies of one frame, in both training and test. It makes "
    "figures too high.",
    "Macro": "Averaged over the classes, each with the same weight.",
    "Matthews correlation": "The correlation between the decisions and the truth. 0 is chance and "
    "1 is perfect.",
    "Negative predictive value": "The share of the cases that were not flagged that are negative.",
    "Precision": "The share of the flagged cases that are positive. It is also called the positive "
    "predictive value, and it falls where positive cases are rarer.",
    "Prevalence": "The share of all cases that are positive.",
    "ROC": "A curve of sensitivity against false alarms, as the threshold goes from high to low.",
    "Seed": "The number that fixes a training's random choices. Other seeds give slightly "
    "different networks.",
    "Sensitivity": "The share of the positive cases that were flagged.",
    "Specificity": "The share of the negative cases, such as normal frames, that were not flagged.",
    "Temperature": "One number, fitted on validation frames, that softens or sharpens all of a "
    "network's probabilities.",
    "Top class": "The accuracy when each frame is given its most likely class.",
}
CROHN_CLASSES_IN_WORDS = {
    "N": "normal",
    "E": "erythema",
    "O": "oedema",
    "AU": "aphthoid ulceration",
    "U3-10": "ulceration of 3 to 10 mm",
    "U>10": "ulceration over 10 mm",
    "S": "stenosis",
}


def terms_used_in(text: str) -> dict[str, str]:
    """The shared terms that occur in the text as whole words, with their explanations."""
    return {
        term: explanation
        for term, explanation in SHARED_TERMS.items()
        if re.search(rf"\b{re.escape(term)}s?\b", text, re.IGNORECASE)
    }


def spelled_out(classes: Iterable[str]) -> list[str]:
    """Each class's name, followed by its meaning if these are the Crohn abbreviations.

    Example:
        >>> spelled_out(["N", "AU"])
        ['N (normal)', 'AU (aphthoid ulceration)']
    """
    names, words = list(classes), CROHN_CLASSES_IN_WORDS
    # Among other labels, a single letter may stand for anything.
    are_crohn = set(names) <= {*words, "lesion"} or bool({"U3-10", "U>10"} & set(names))
    return [f"{name} ({words[name]})" if are_crohn and name in words else name for name in names]
