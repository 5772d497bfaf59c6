"""The sentences that open and explain the report of a run or a sweep."""

from collections.abc import Mapping

from crohnlab.data.fold_checks import Verdict
from crohnlab.errors import counted
from crohnlab.reporting.document import percent
from crohnlab.runs.figures import Figures
from crohnlab.runs.metrics import RunMetrics
from crohnlab.runs.record import RunRecord
from crohnlab.stats.estimate import Estimate

RUN_TERMS = {
    "Group": "Frames that belong together, such as one patient's. Intervals count the groups, not "
    "the frames, as the observations.",
    "Out-of-fold": "Predicted by the one network that did not train on the frame's fold.",
}
SWEEP_TERMS = {
    "Recipe": "One combination of the sweep's settings. It is trained once for each seed.",
    "p": "How often a difference this large would arise by chance if the recipes were equally "
    "good. A large p does not show that they are.",
}
LIKELY_TOO_HIGH = ", but the folds leak, so this is likely to be too high"


def group_noun(record: RunRecord) -> str:
    """What the run's groups are: "patient", "video", or else just "group"."""
    return record.groups if record.groups in ("patient", "video") else "group"


def counted_groups(record: RunRecord, count: int) -> str:
    """A number of groups as what they are, such as "20 patients" or "1 video"."""
    return counted(count, group_noun(record))


def run_result(record: RunRecord, metrics: RunMetrics) -> str:
    """What the model achieved, in one sentence that needs no technical term."""
    frames = "synthetic frames" if record.synthetic else "frames"
    tested = f"{metrics.n:,} {frames} from {counted_groups(record, metrics.groups)}"
    if metrics.binary and (two_way := metrics.two_way) and 0 < (metrics.prevalence or 0) < 1:
        positives = "lesion frames" if two_way.lesions else f"frames that are {two_way.noun}"
        achieved = (
            f"flagged {_share(metrics.binary['sensitivity'])} of the {positives} and passed "
            f"{_share(metrics.binary['specificity'])} of the normal ones"
        )
    else:
        assert metrics.multiclass
        achieved = f"chose the right class for {_share(metrics.multiclass['accuracy'])}"
    caveat = LIKELY_TOO_HIGH if record.checks.verdict is Verdict.LEAK else ""
    return f"In cross-validation on {tested}, the model {achieved}{caveat}."


def sweep_result(recipes: Mapping[str, Figures], synthetic: bool) -> str:
    """The range of the recipes' accuracies. It names no winner, which would select on test data."""
    two_way = all(figures.binary for figures in recipes.values())
    tasks = [figures.binary if two_way else figures.multiclass for figures in recipes.values()]
    accuracies = sorted((task["accuracy"] for task in tasks if task), key=lambda share: share.value)
    achieved = f"the sweep's one recipe classed {_share(accuracies[0])}"
    if len(recipes) > 1:
        lowest, highest = (percent(accuracies[end].value) for end in (0, -1))
        achieved = f"the sweep's {len(recipes)} recipes classed between {lowest}% and {highest}%"
    frames = "synthetic frames" if synthetic else "frames"
    how = "rightly as normal or not" if two_way else "rightly"
    caveat = LIKELY_TOO_HIGH if any(figures.leaks for figures in recipes.values()) else ""
    return f"In cross-validation, {achieved} of the {frames} {how}{caveat}."


def _share(share: Estimate) -> str:
    if not percent(share).has_interval:
        return f"{share.value:.1%}"
    return f"{share.value:.1%} (95% interval {100 * share.low:.1f} to {100 * share.high:.1f})"
