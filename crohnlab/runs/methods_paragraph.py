"""A methods paragraph, written from what a run did. It names no patient and no frame."""

from crohnlab.config.schema import Config
from crohnlab.data.classes import Classes
from crohnlab.data.groups import describe_basis
from crohnlab.errors import listed
from crohnlab.reporting.terms import spelled_out
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.record import RunRecord
from crohnlab.runs.training_sentences import training_sentences
from crohnlab.runs.two_way import TwoWay

LABELS = {
    "phase1": "the selector's labels (phase 1)",
    "phase2": "the independent experts' majority (phase 2)",
    "phase3": "the consensus labels (phase 3)",
    "soft": "the independent experts' vote shares",
}
INTERVALS = (
    "95% intervals treat groups, not frames, as the observations. For shares and areas they come "
    "from empirical likelihood, widened for cross-validation and for a small unseen group at "
    "either extreme; for the calibration slope and intercept and for net benefit, from a "
    "leave-one-group-out jackknife with Student's t. Where many frames each form their own group, "
    "an AUROC up to 0.9 gets DeLong's interval. None includes the variation between training seeds."
)


def methods_paragraph(config: Config, record: RunRecord, tested_folds: list[int]) -> str:
    """The data, folds, checks, training, evaluation and software of a run, in one paragraph."""
    sentences = [
        data_sentence(record),
        *fold_sentences(config, record, tested_folds),
        *leak_sentences(record),
        *network_sentences(config, record),
        *decision_sentences(config, record),
        INTERVALS,
        software_sentence(record),
    ]
    return " ".join(sentences)


def data_sentence(record: RunRecord) -> str:
    """How many frames were used and excluded, with their classes and labels."""
    frames = "synthetic frames" if record.synthetic else "frames"
    left_out = "No frame was left out."
    if total := sum(record.excluded.values()):
        left_out = f"We left out {total:,} more ({'; '.join(record.exclusions)})."
    return (
        f"We used {record.frames:,} {frames} with {label_source(record)}, in "
        f"{len(record.classes)} classes: {listed(spelled_out(record.classes), 20)}. {left_out}"
    )


def label_source(record: RunRecord) -> str:
    """Whose labels the run learned and was scored on."""
    return LABELS.get(record.labels, "the labels of the data set")


def fold_sentences(config: Config, record: RunRecord, tested_folds: list[int]) -> list[str]:
    """How the frames were grouped and dealt to the folds and the holdout."""
    data = config.data
    folds = "the data set's own folds" if data.split == "official" else "folds of whole groups"
    if data.folds_by:
        folds = f"each value of '{data.folds_by}' was left out for testing in turn"
    pooled = "all of them"
    if tested_folds != record.folds:
        pooled = f"{'folds' if len(tested_folds) > 1 else 'fold'} {listed(tested_folds, 20)}"
    sentences = [
        describe_basis(record.groups),
        f"Cross-validation used {len(record.folds)} folds ({folds}); the results pool the "
        f"out-of-fold predictions of {pooled}.",
    ]
    if data.holdout:
        sentences.append(
            f"About {data.holdout:.0%} of the frames, in whole groups, were held out of every fold."
        )
    return sentences


def leak_sentences(record: RunRecord) -> list[str]:
    """What the checks of the folds found."""
    return [
        "The folds were checked for shared patients, videos and files.",
        record.checks.describe_verdict(),
        *record.checks.describe_leaks_without_ids(),
    ]


def network_sentences(config: Config, record: RunRecord) -> list[str]:
    """The network and its training."""
    sentences = training_sentences(config, record)
    if config.model.final:
        sentences.append(
            "A final model was trained on all groups outside the holdout. The cross-validated "
            "figures come from the folds' networks, and not from it."
        )
    if config.data.permute_labels:
        return ["As a control, the training labels were randomly permuted.", *sentences]
    return sentences


def decision_sentences(config: Config, record: RunRecord) -> list[str]:
    """How the network's outputs became predictions and decisions."""
    sentences = []
    if config.evaluation.dihedral:
        sentences.append("Predictions were averaged over the eight quarter turns and flips.")
    if two_way := TwoWay.of(Classes(tuple(record.classes), record.negative)):
        sentences.append(DecisionRule.of(config).describe(two_way))
    return sentences


def software_sentence(record: RunRecord) -> str:
    """The versions that trained the run."""
    versions = record.versions
    return (
        f"Software: crohnlab {versions['crohnlab']}, PyTorch {versions['torch']}, Lightning "
        f"{versions['lightning']}, timm {versions['timm']}."
    )
