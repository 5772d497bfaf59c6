"""The 44 items of CLAIM 2024, with the answers that a run can give.

The numbers are those of the Checklist for Artificial Intelligence in Medical Imaging (Tejani et al.
2024). The questions are our own wording of its topics, and do not replace the journal's form.
"""

from crohnlab.errors import counted, listed
from crohnlab.reporting.document import Rows, Table
from crohnlab.runs import methods_paragraph as methods
from crohnlab.runs.paper.findings import Findings
from crohnlab.runs.paper.model_card import FOR_THE_AUTHOR, inputs_and_outputs, limitations
from crohnlab.runs.report_words import counted_groups, run_result

QUESTIONS = (
    "Do the title and abstract say that the study uses AI, and of which kind?",
    "Does the abstract sum up the design, methods, results and conclusions?",
    "What is the clinical background, and what role should the model have?",
    "What did the study set out to show?",
    "Were the data collected before the study was planned, or after?",
    "Is the goal to build a model, to test one, or something else?",
    "Where do the data come from?",
    "Who and what was eligible, and what was left out?",
    "How were the frames prepared for the network?",
    "Was only a part of the data chosen, and how?",
    "How was identifying information removed?",
    "What was done where data were missing?",
    "With which devices and protocol were the images taken?",
    "How were the true labels defined?",
    "Why is that the right standard of truth?",
    "Who gave the labels?",
    "How were the test frames labelled?",
    "How far do the readers agree with each other and with themselves?",
    "How were the data divided into training, validation and test?",
    "Are those parts separated by frame, by patient or by centre?",
    "How large was the test set meant to be, and why?",
    "What is the model, and what are its inputs and outputs?",
    "Which software was used?",
    "From which weights did training start?",
    "How was the model trained?",
    "How was the tested model chosen?",
    "Were several models combined?",
    "Which metrics measure the performance?",
    "How were uncertainty and significance worked out?",
    "Do the results hold under other conditions?",
    "How were the model's decisions explained?",
    "How was it tested on data from the same source?",
    "Was it tested on data from elsewhere?",
    "Was the study registered as a trial?",
    "How many were included, and how many excluded?",
    "Who are the patients in each part of the data?",
    "What was the performance, with its uncertainty?",
    "How accurate is it as a diagnostic test, and how precisely is that known?",
    "What goes wrong in the cases that it misclassifies?",
    "What limits the study?",
    "What follows for clinical practice?",
    "Where are the full protocol and the technical details?",
    "Can others get the software, the model and the data?",
    "Who funded the work, and what part did they take?",
)
PARTLY_ANSWERED = {8, 10, 12, 14, 17, 21, 26, 30, 33, 35, 36, 39, 40, 42}


def claim_checklist(findings: Findings) -> Table:
    """A row for each item: answered by the run, answered in part, or left for the author."""
    answers = _data_answers(findings) | _model_answers(findings) | _result_answers(findings)
    rows: Rows = []
    for item, question in enumerate(QUESTIONS, 1):
        status = "Partly answered" if item in PARTLY_ANSWERED else "Answered"
        answer = answers.get(item, "")
        rows.append([str(item), question, status if answer else FOR_THE_AUTHOR, answer])
    note = (
        "The numbers are those of CLAIM 2024 (Tejani et al., doi:10.1148/ryai.240300). The wording "
        "is not the checklist's own, so copy the answers into the form that the journal asks for."
    )
    return Table("CLAIM 2024", ["Item", "Question", "Status", "What the run says"], rows, note)


def _data_answers(findings: Findings) -> dict[int, str]:
    config, record = findings.config, findings.record
    reasons = record.exclusions
    groups = counted_groups(record, findings.run.splits["group"].nunique())
    basis, *folds = methods.fold_sentences(config, record, findings.tested_folds)
    sample, validation = config.data.train_size, config.data.validation
    if validation:
        folds.append(f"Each fold set about {validation:.0%} of the frames aside for validation.")
    described = listed(findings.characteristics.described, 20) or "only counts"
    return {
        8: f"Frames excluded: {listed(reasons, 20)}." if reasons else "The run excluded no frame.",
        9: f"Whole frames were resized to {config.data.size} px, and normalised.",
        10: f"Each fold trained on a random sample of {sample:,} frames." if sample else "",
        12: "Frames without a usable label were excluded. No label was imputed.",
        14: f"The run used {methods.label_source(record)}.",
        17: "The test frames have the same version of the labels as the training frames.",
        19: " ".join(folds),
        20: " ".join([basis, *methods.leak_sentences(record)]),
        21: f"{findings.metrics.n:,} frames were tested. The run knows of no planned size.",
        35: f"{record.frames:,} frames from {groups} were included, and "
        f"{counted(sum(record.excluded.values()), 'frame')} excluded. See figures/flow. Add "
        "whoever was excluded before the data reached the run.",
        36: f"See tables/characteristics ({described}) and tables/frames-by-fold.",
    }


def _model_answers(findings: Findings) -> dict[int, str]:
    config, record = findings.config, findings.record
    start = (
        "the named network's pretrained weights" if config.model.pretrained else "random weights"
    )
    if config.model.class_path:
        start = "the weights that the authors' own class sets"
    if config.model.weights:
        start = "a file of weights that the authors supplied"
    chosen = "The last epoch was tested."
    if config.data.validation:
        monitored = config.optim.monitor.replace("_", " ")
        chosen = f"The epoch with the best {monitored} on validation frames was tested."
    combined = "Each frame of the cross-validation was scored by one network."
    if (holdout := findings.metrics.holdout) and len(holdout.folds) > 1:
        combined += " The holdout was also scored by the mean of the folds' probabilities."
    return {
        22: f"{inputs_and_outputs(findings)} Item 25 describes its network.",
        23: methods.software_sentence(record),
        24: f"Training started from {start}.",
        25: " ".join(methods.network_sentences(config, record)),
        26: f"{chosen} Add how the settings were chosen.",
        27: " ".join([combined, *methods.decision_sentences(config, record)]),
        42: "config.yaml holds every setting.",
    }


def _result_answers(findings: Findings) -> dict[int, str]:
    metrics, subgroups = findings.metrics, findings.subgroups
    measured = "Accuracy, and each class's sensitivity, specificity, precision, F1 and AUROC."
    if metrics.binary:
        measured += (
            " For normal against the rest, also predictive values, calibration and net benefit."
        )
    columns = dict.fromkeys(["fold", *(subgroups.subsets if subgroups else ())])
    holdout = " A holdout was tested too: see tables/holdout." if metrics.holdout else ""
    return {
        28: measured,
        29: methods.INTERVALS,
        30: f"The figures are also given by {listed(columns)}.",
        32: f"By cross-validation: see tables/folds.{holdout}",
        33: "This run holds no test on outside data. Report any that was made, or say why not.",
        37: f"{run_result(findings.record, metrics)} See tables/.",
        38: "See tables/classes for each class, and the ROC curves in figures/.",
        39: "figures/confusion shows which classes are confused. Add a reading of the errors.",
        40: " ".join(limitations(findings)),
    }
