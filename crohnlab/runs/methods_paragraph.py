"""A methods paragraph, written from what a run did."""

from crohnlab.config.schema import Config
from crohnlab.data.groups import describe_basis
from crohnlab.errors import listed
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.record import RunRecord
from crohnlab.runs.training_sentences import training_sentences

LABELS = {
    "phase1": "the selector's labels (phase 1)",
    "phase2": "the independent experts' majority (phase 2)",
    "phase3": "the consensus labels (phase 3)",
    "soft": "the independent experts' vote shares",
}


def methods_paragraph(config: Config, record: RunRecord, tested_folds: list[int]) -> str:
    data, versions = config.data, record.versions
    folds = "the data set's own folds" if data.split == "official" else "folds of whole groups"
    sentences = [
        f"We used {record.frames:,} {'synthetic ' * record.synthetic}frames in "
        f"{len(record.classes)} classes ({listed(record.classes, 20)}), with "
        f"{LABELS.get(record.labels, 'the labels of the data set')}, after excluding "
        f"{sum(record.excluded.values()):,}.",
        describe_basis(record.groups),
        f"Cross-validation used {len(record.folds)} folds ({folds}); the results pool the "
        f"out-of-fold predictions of fold {listed(tested_folds, 20)}.",
        f"About {data.holdout:.0%} of the frames, in whole groups, were held out of every fold."
        * bool(data.holdout),
        "As a control, the training labels were randomly permuted." * data.permute_labels,
        *training_sentences(config, record),
        "Predictions were averaged over the eight quarter turns and flips."
        * config.evaluation.dihedral,
        str(DecisionRule.of(config)) * bool(record.negative),
        "95% intervals come from a leave-one-group-out jackknife with Student's t on the logit "
        "scale, and do not include the variation between training seeds.",
        f"Software: crohnlab {versions['crohnlab']}, PyTorch {versions['torch']}, Lightning "
        f"{versions['lightning']}, timm {versions['timm']}.",
    ]
    return " ".join(filter(None, sentences))
