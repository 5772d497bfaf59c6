"""A model card: what the model is, what it learned from, how well it did, and its limits."""

from crohnlab.data.fold_checks import Verdict
from crohnlab.errors import listed
from crohnlab.reporting.document import Block, Notes, Section, Table
from crohnlab.reporting.terms import spelled_out
from crohnlab.runs import methods_paragraph as methods
from crohnlab.runs.metric_tables import holdout_blocks, per_class_table, summary_blocks
from crohnlab.runs.paper.findings import Findings
from crohnlab.runs.predictions import SYNTHETIC_NOTE
from crohnlab.runs.report_words import counted_groups, run_result
from crohnlab.runs.subsets import breakdown_blocks
from crohnlab.stats.jackknife import LEAST_GROUPS

FOR_THE_AUTHOR = "For the author"


def model_card(findings: Findings) -> list[Section]:
    """The card's sections. What a run cannot know is marked for the author."""
    config, record, metrics = findings.config, findings.record, findings.metrics
    results = [*summary_blocks(metrics), per_class_table(metrics), *holdout_blocks(metrics)]
    if findings.subgroups:
        results += breakdown_blocks(findings.subgroups)
    use: list[Block] = [
        "This is a research model, and not a medical device. It must not guide a patient's care.",
        f"{FOR_THE_AUTHOR}: say who should use it, for what purpose, and under which licence.",
    ]
    model: list[Block] = [
        inputs_and_outputs(findings),
        " ".join(methods.network_sentences(config, record)),
        " ".join([*methods.decision_sentences(config, record), methods.software_sentence(record)]),
    ]
    folds = methods.fold_sentences(config, record, findings.tested_folds)
    data: list[Block] = [
        " ".join([methods.data_sentence(record), *folds]),
        findings.characteristics.table,
        f"{FOR_THE_AUTHOR}: name the centres, the capsules, the dates and the ethical approval.",
    ]
    tables = [block for block in results if isinstance(block, Table)]
    return [
        Section("Result", [run_result(record, metrics)]),
        Section("Intended use", use),
        Section("Model", model),
        Section("Data", data),
        Section("Performance", [*tables, methods.INTERVALS]),
        Section("Limitations", [Notes(limitations(findings))]),
    ]


def inputs_and_outputs(findings: Findings) -> str:
    """What goes into the model, and what comes out."""
    size, classes = findings.config.data.size, spelled_out(findings.record.classes)
    return (
        f"The model takes one colour frame of {size} by {size} px, and gives a probability for "
        f"each of these classes: {listed(classes, 20)}."
    )


def limitations(findings: Findings) -> list[str]:
    """The limits that follow from the run itself."""
    record, metrics = findings.record, findings.metrics
    lines = [SYNTHETIC_NOTE] if record.synthetic else []
    if record.checks.verdict is not Verdict.NO_LEAK:
        lines.append(" ".join(methods.leak_sentences(record)))
    lines.append(
        f"The figures rest on {counted_groups(record, metrics.groups)} and one training seed, and "
        "on no outside data."
    )
    if (finished := len(findings.tested_folds)) < len(record.folds):
        lines.append(f"Only {finished} of the {len(record.folds)} folds were trained and tested.")
    if rare := [name for name, row in metrics.per_class.items() if row.groups < LEAST_GROUPS]:
        lines.append(f"Too few groups have {listed(rare, 20)} for an interval.")
    if metrics.prevalence is not None:
        lines.append(
            f"{metrics.prevalence:.1%} of the tested frames are not normal. Predictive values, "
            "calibration and net benefit will differ where that share does, as in a whole exam."
        )
    return [*lines, "The figures are for single frames, and not for patients."]
