"""The sections of the gaze report, in order."""

from pathlib import Path

from crohnlab.gaze.analysis import Analysis
from crohnlab.gaze.report import pictures, sentences, tables
from crohnlab.reporting.document import Block, Notes, Section, Table
from crohnlab.reporting.html import write_html

TERMS = {
    "Saliency map": "A picture of which parts of an image the network's answer rests on. "
    "Gradients and Grad-CAM are two of the methods that make one.",
    "Trial": "One observer's look at one image. It is a few fixations, the points at which the "
    "eye came to rest.",
    "NSS": "Normalised scanpath saliency: how far above its own mean the map is at the fixations, "
    "in standard deviations. 0 is chance.",
    "CC": "The correlation between the map and the observer's fixations, once those are blurred "
    "into a heat map. It runs from -1 to 1.",
    "Centre blob": "A fixed bright patch in the middle of the image. People look there a lot, so a "
    "useful map has to beat it.",
    "Own group's gaze": "The heat map of the rest of the observer's group, which shows how well "
    "one can hope to predict the observer. The other group's gaze is made in the same way.",
    "Dispersion": "The mean distance between two fixations of a trial, in the image's pixels (px).",
    "Contrast": "A difference between two means. Its estimate is the first minus the second, with "
    "its 95% confidence interval (CI) in brackets.",
    "Mixed model": "A test that allows for the same observers and the same images recurring in "
    "many trials. Its df, the degrees of freedom, say roughly how many independent observers or "
    "images the test rests on. A singular fit puts one of its variances at zero.",
    "p-value": "How often chance alone would give a difference this large. The primary "
    "test is the one chosen in advance. Holm's correction raises the others' p to allow for "
    "their number. Under 0.05, this report calls a difference clear.",
    "True and false positive": "The network called the image a lesion, rightly or wrongly. A false "
    "negative is a lesion that it missed.",
    "The thesis": "Vallée (2022), whose chapter 4 this analysis follows. Its model leaves out two "
    "sources of variation, and so finds differences too easily.",
}


def headline_blocks(analysis: Analysis) -> list[Block]:
    """What the verb prints: the report's opening sentence and its first section."""
    return [sentences.opening_sentence(analysis), *_result(analysis)]


def write_report(path: Path, analysis: Analysis) -> list[Table]:
    """Write the report as one HTML page. Gives its tables."""
    sections = _sections(analysis)
    title = "Gaze analysis (synthetic data)" if analysis.results.synthetic else "Gaze analysis"
    write_html(path, title, sections, sentences.opening_sentence(analysis), terms=TERMS)
    return [block for section in sections for block in section.blocks if isinstance(block, Table)]


def _result(analysis: Analysis) -> list[Block]:
    blocks: list[Block | None] = [
        sentences.primary_test_sentence(analysis),
        sentences.centre_remark(analysis),
        sentences.labels_sentence(analysis),
        tables.agreement_table(analysis.results),
        Notes(sentences.caveats(analysis)),
    ]
    return [block for block in blocks if block is not None]


def _sections(analysis: Analysis) -> list[Section]:
    results = analysis.results
    maps = [measure for measure in results.contrasts if measure not in results.people]
    metric = results.primary.metric.upper()
    about_maps = _filled(
        tables.means_table(f"Mean {metric}", results, maps),
        tables.contrast_table(analysis, maps),
        tables.outcome_table(analysis),
    )
    about_people = _filled(
        tables.means_table(f"Means (agreement is {metric})", results, results.people),
        tables.contrast_table(analysis, results.people),
        tables.ranking_table(analysis),
    )
    has_stimuli = bool(analysis.scores.study.stimuli)
    return [
        Section("Result", _result(analysis)),
        Section("Side by side", [pictures.side_by_side(analysis)] if has_stimuli else []),
        Section("Maps by expertise and label", about_maps),
        Section("Over the epochs", _over_the_epochs(analysis, f"Δ{metric}")),
        Section("The observers", about_people),
    ]


def _filled(*candidates: Table) -> list[Block]:
    return [table for table in candidates if table.rows]


def _over_the_epochs(analysis: Analysis, gap: str) -> list[Block]:
    if not (learning := analysis.results.learning):
        return [
            "This needs maps over the epochs, from a network that predicts the images' labels. "
            "Train with saliency.images=STUDY."
        ]
    return [tables.trend_table(analysis, learning, gap), *pictures.gap_curves(learning, gap)]
