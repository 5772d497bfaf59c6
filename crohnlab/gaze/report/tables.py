"""The tables of the gaze report."""

from collections.abc import Sequence

from crohnlab.errors import counted
from crohnlab.gaze.analysis import Analysis, Results
from crohnlab.gaze.learning import Learning
from crohnlab.gaze.scores import source_title
from crohnlab.reporting.document import Rows, Table, count, number, p_value, percent
from crohnlab.reporting.mixed import effect


def agreement_table(results: Results) -> Table:
    """Each source's mean CC and NSS."""
    rows: Rows = [
        [source_title(source), number(means["cc"]), number(means["nss"]), count(means["nss"].n)]
        for source, means in results.agreement.items()
    ]
    note = (
        "Higher is closer to the gaze, and 0 is chance. The 95% intervals are over observers and "
        "images. The thesis's tables 4.2 and 4.3 give, at best, CC 0.207 and NSS 0.696 (quoted: "
        "Gradients on ResNet34, on its own study)."
    )
    return Table("Agreement with each observer", ["Map", "CC", "NSS", "Trials"], rows, note)


def means_table(heading: str, results: Results, measures: Sequence[str]) -> Table:
    """The measures' means for each group and label."""
    cells = list(results.means[measures[0]])
    rows: Rows = [
        [source_title(measure), *(number(results.means[measure][cell]) for cell in cells)]
        for measure in measures
    ]
    return Table(heading, ["Measure", *cells], rows)


def contrast_table(analysis: Analysis, measures: Sequence[str]) -> Table:
    """The measures' differences between groups and between labels, with their tests."""
    results, words = analysis.results, analysis.factors.contrasts()
    rows: Rows = [
        [
            source_title(measure),
            words[contrast],
            effect(test),
            number(test.df, ".1f"),
            p_value(test.p),
            "primary" if test.p_holm is None else p_value(test.p_holm),
            p_value(test.p_thesis),
            "singular" if test.singular else "",
        ]
        for measure in measures
        for contrast, test in results.contrasts[measure].items()
    ]
    note = (
        f"The groups' gap is {words['group']}. The model is {results.formula}. Holm's correction "
        f"covers this report's {results.secondary_tests} secondary tests."
    )
    header = ["Measure", "Contrast", "Estimate", "df", "p", "p (Holm)", "p (thesis's model)", "Fit"]
    return Table("Contrasts", header, rows, note)


def trend_table(analysis: Analysis, learning: Learning, gap: str) -> Table:
    """The slopes of the groups' gap, which the report calls `gap`, on the network's accuracy."""
    rows: Rows = [
        [
            trend.images,
            f"from {trend.first_epoch}",
            effect(trend),
            p_value(trend.p),
            p_value(trend.p_holm),
            ", ".join(str(number(slope, ".3g")) for slope in trend.by_fold.values()),
            number(trend.r, ".2f"),
        ]
        for trend in learning.trends
    ]
    primary = analysis.results.primary
    note = (
        f"{gap} is the maps' {primary.metric.upper()}, {analysis.factors.contrasts()['group']}. A "
        f"positive slope means that they move towards the {analysis.factors.groups[0]} group as "
        "the network gets more accurate, and it is given per unit of accuracy. r is the "
        "correlation over all folds and epochs, as the thesis gives it (quoted: 0.44 for "
        "ResNet34), and is no test."
    )
    if learning.constant_maps:
        note += f" This leaves out {counted(learning.constant_maps, 'constant map')}."
    header = ["Images", "Epochs", "Slope", "p", "p (Holm)", "Slope in each fold", "r"]
    return Table(f"{gap} against accuracy, for {source_title(primary.source)}", header, rows, note)


def outcome_table(analysis: Analysis) -> Table:
    """The maps' scores on the images that their network got right and wrong."""
    results = analysis.results
    rows: Rows = [
        [source_title(row.source), row.outcome, count(row.images), number(row.mean)]
        for row in results.outcomes
    ]
    header = ["Map", "Outcome", "Images", results.primary.metric.upper()]
    return Table("By the network's answer", header, rows, _decision_rules(analysis))


def ranking_table(analysis: Analysis) -> Table:
    """The networks and the observers by accuracy."""
    rows: Rows = [
        [
            row.name,
            row.kind,
            percent(row.accuracy),
            number(row.correct, ".4g"),
            count(row.answered),
            count(row.abstained),
        ]
        for row in analysis.results.ranking
    ]
    header = ["Reader", "Group", "Accuracy, %", "Correct", "Answered", "Abstained"]
    heading = "Networks among the readers (the thesis's table 4.1)"
    return Table(heading, header, rows, _decision_rules(analysis))


def _decision_rules(analysis: Analysis) -> str:
    """How the networks' answers were decided."""
    rules = {
        series.network: str(series.rule)
        for series in analysis.scores.series
        if series.classes and series.classes.negative
    }
    if len(set(rules.values())) == 1:
        return next(iter(rules.values()))
    return " ".join(f"{network}: {rule}" for network, rule in rules.items())
