"""What the analysis found, in words."""

import numpy as np

from crohnlab.data.classes import LESION
from crohnlab.errors import listed
from crohnlab.gaze.analysis import Analysis
from crohnlab.gaze.choices import FAST_METRICS
from crohnlab.gaze.labels import EXPERT_ACCURACY, groups_are_declared, lesion_classes
from crohnlab.gaze.models import ALPHA, GROUP, INTERACTION, LABEL, Contrast
from crohnlab.gaze.scores import CENTRE, Scores, source_title
from crohnlab.reporting.document import p_value
from crohnlab.reporting.mixed import effect
from crohnlab.reporting.terms import spelled_out
from crohnlab.runs.predictions import SYNTHETIC_NOTE


def opening_sentence(analysis: Analysis) -> str:
    """The result in one plain sentence, which always says which group the maps are closer to."""
    primary = analysis.results.primary
    maps = f"{source_title(primary.source)} maps"
    if not np.isfinite(primary.test.p):
        return f"The {maps} have too few scores to tell which group's gaze they are closer to."
    label = primary.contrast.partition(":")[2]
    between_groups = primary.contrast if label else GROUP
    test = analysis.results.contrasts[primary.source][between_groups]
    opening = f"On {_spelled_labels(analysis)[label]} images, the" if label else "The"
    sentence = f"{opening} {maps} {_closer_to(analysis, test)}"
    if primary.contrast in (LABEL, INTERACTION):
        sentence += f", and {_by_label(analysis)}"
    return f"{sentence} (simulated data)." if analysis.results.synthetic else f"{sentence}."


def _is_clear(test: Contrast) -> bool:
    """A secondary test has to survive Holm's correction."""
    return bool((test.p if test.p_holm is None else test.p_holm) < ALPHA)


def _closer_to(analysis: Analysis, test: Contrast) -> str:
    first, second = analysis.factors.groups
    if not _is_clear(test):
        return f"are not clearly closer to the gaze of either group, {first} or {second}"
    closer, farther = (first, second) if test.estimate > 0 else (second, first)
    return f"are closer to the gaze of the {closer} group than to that of the {farther} group"


def _by_label(analysis: Analysis) -> str:
    primary = analysis.results.primary
    more, less = (f"{label} images" for label in _spelled_labels(analysis).values())
    if _is_clear(primary.test) and primary.test.estimate < 0:
        more, less = less, more
    if primary.contrast == LABEL:
        if _is_clear(primary.test):
            return f"they match people's gaze better on {more} than on {less}"
        return f"how well they match it does not clearly differ between {more} and {less}"
    if _is_clear(primary.test):
        return f"they lean more to the {analysis.factors.groups[0]} group on {more} than on {less}"
    return f"the gap between the groups does not clearly differ between {more} and {less}"


def primary_test_sentence(analysis: Analysis) -> str | None:
    """The primary test with its figures, as a paper would give it. None if it is undefined."""
    results, scores = analysis.results, analysis.scores
    primary, test = results.primary, results.primary.test
    if not np.isfinite(test.p):
        return None
    groups = " and ".join(f"{results.observers[name]} {name}" for name in analysis.factors.groups)
    observers = "simulated observers" if results.synthetic else "observers"
    images = scores.trials["image"][np.isfinite(scores.of(primary.source, "nss"))].nunique()
    return (
        f"The primary test is of {primary.metric.upper()}, a score that is higher the better a map "
        f"matches someone's gaze. In {groups} {observers} viewing {images:,} images, the "
        f"difference ({analysis.factors.contrasts()[primary.contrast]}) was {test.estimate:.3g} "
        f"(95% CI {test.low:.3g} to {test.high:.3g}; t({test.df:.1f}) = {test.t:.2f}, "
        f"p = {p_value(test.p)}; linear mixed model with Satterthwaite's degrees of freedom, on "
        "scores averaged over folds)."
    )


def centre_remark(analysis: Analysis) -> str | None:
    """Says so if the centre blob beats some of the maps by either metric."""
    metrics = dict.fromkeys([analysis.results.primary.metric, *FAST_METRICS])
    wins = [win for metric in metrics if (win := _centre_wins(analysis.scores, metric))]
    if not wins:
        return None
    return (
        f"A centre blob, which never sees the image, matches the gaze {', and '.join(wins)}. A map "
        "that it beats can still be closer to one group, but is no better a guide to where people "
        "look than the middle of the image."
    )


def _centre_wins(scores: Scores, metric: str) -> str | None:
    """Each source is set against the centre on the trials for which it has a score."""
    means = {}  # by source: its own, and the centre's
    for source in scores.sources:
        own = scores.of(source, metric)
        if (is_scored := np.isfinite(own)).any():
            means[source] = own[is_scored].mean(), scores.of(CENTRE, metric)[is_scored].mean()
    if not (beaten := [source for source, (own, centre) in means.items() if centre > own]):
        return None
    best, centre = max(means[source] for source in beaten)
    which = f"the maps of {listed(map(source_title, beaten))}"
    if len(beaten) == len(means) > 1:
        which = "every kind of map here"
    at_best = " at best" if len(beaten) > 1 else ""
    return f"better than {which} by {metric.upper()} ({centre:.3g} against {best:.3g}{at_best})"


def caveats(analysis: Analysis) -> list[str]:
    """What a reader must know before relying on the result."""
    results, primary = analysis.results, analysis.results.primary
    notes = [SYNTHETIC_NOTE] if results.synthetic else []
    of_centre = results.contrasts[CENTRE][primary.contrast]
    if _is_clear(of_centre) and of_centre.estimate * primary.test.estimate > 0:
        notes.append(
            f"The centre blob shows a difference in the same direction, of {effect(of_centre)}, so "
            "how near the centre people look may explain the result."
        )
    notes.append(f"The thesis's simpler model gives p = {p_value(primary.test.p_thesis)}.")
    if primary.test.singular:
        notes.append("The fit is singular: a variance is estimated at zero.")
    if other := results.primary_by_accuracy:
        notes.append(
            f"With experts defined as over {EXPERT_ACCURACY:.0%} right "
            f"({other.observers['expert']} observers), the difference is {effect(other)}, "
            f"p = {p_value(other.p)}."
        )
    elif not groups_are_declared(analysis.scores.study):
        notes.append(
            "Experts are defined by accuracy, which is partly circular. Declare groups if you can."
        )
    return notes + results.account.sentences()


def labels_sentence(analysis: Analysis) -> str:
    """How many images each label has, with the classes spelled out."""
    if not (labels := _spelled_labels(analysis)):
        return "The images have no labels, so only the groups are compared."
    counts = (f"{analysis.results.images[label]:,} {name}" for label, name in labels.items())
    sentence = f"There are {' and '.join(counts)} images."
    if LESION in labels and (classes := lesion_classes(analysis.scores.study)):
        sentence += f" A lesion is any of these: {listed(spelled_out(classes), 20)}."
    return sentence


def _spelled_labels(analysis: Analysis) -> dict[str, str]:
    labels = analysis.factors.labels
    return dict(zip(labels, spelled_out(labels), strict=True))
