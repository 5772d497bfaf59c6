"""Writing the folder of `report RUN --paper DIR`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from crohnlab.config.loading import save_config
from crohnlab.errors import UserError, listed
from crohnlab.files.atomic import write_bytes, write_text
from crohnlab.files.outputs import own_outputs
from crohnlab.files.sheets import file_of, write_csv
from crohnlab.reporting.document import Block, Figure, Notes, Rows, Section, Table
from crohnlab.reporting.plots import as_pdf
from crohnlab.reporting.text import as_frame, as_latex, as_markdown_page
from crohnlab.runs.methods_paragraph import methods_paragraph
from crohnlab.runs.paper.checklist import claim_checklist
from crohnlab.runs.paper.exhibits import paper_figures, paper_tables
from crohnlab.runs.paper.findings import Findings, read_findings
from crohnlab.runs.paper.model_card import limitations, model_card
from crohnlab.runs.paper.portable_config import PLACEHOLDER
from crohnlab.runs.report_words import run_result
from crohnlab.runs.run import Run

VERB = "report"
FIGURES, TABLES = "figures", "tables"


@dataclass(frozen=True)
class Paper:
    """What was written, and what the author should know of it."""

    folder: Path
    files: list[str]  # below the folder
    left_out: dict[str, str]  # the manifest's columns that are not described, each with the reason
    notes: list[str]  # not written to the folder, since even a column's name may be private


def write_paper(
    run: Run,
    folder: Path,
    by: Sequence[str] = (),
    describe: Sequence[str] = (),
    overwrite: bool = False,
) -> Paper:
    """Write a run's figures, tables, texts and settings, and remove those of an earlier call."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--paper {folder} is a file. Give a folder, which need not exist yet.")
    if Run(folder).exists():
        raise UserError(f"--paper {folder} holds a run, which names patients. Give another folder.")
    findings = read_findings(run, by, describe)
    writers = _writers(findings)
    paths = [folder / name for name in writers]
    with own_outputs(VERB, paths, overwrite):
        for path, write in zip(paths, writers.values(), strict=True):
            write(path)
    for stale in {*folder.glob(f"{FIGURES}/*"), *folder.glob(f"{TABLES}/*")} - {*paths}:
        with suppress(UserError), own_outputs(VERB, [stale]):  # the author's own files are refused
            stale.unlink()
    left_out = findings.characteristics.left_out
    notes = [f"The characteristics leave out '{name}': {why}." for name, why in left_out.items()]
    source = file_of(Path(str(run.config.data.manifest or run.config.data.root)))
    if not source.exists():
        notes.append(f"{source} has moved, so the characteristics have only what the run kept.")
    return Paper(folder, list(writers), left_out, notes)


def _writers(findings: Findings) -> dict[str, Callable[[Path], None]]:
    """A function that writes each file, by the file's name."""
    figures, tables = paper_figures(findings), paper_tables(findings)
    checklist = claim_checklist(findings)
    texts = {
        "README.md": as_markdown_page("Materials for a paper", _guide(findings, figures, tables)),
        "methods.txt": methods_paragraph(findings.config, findings.record, findings.tested_folds)
        + "\n",
        "model-card.md": as_markdown_page("Model card", model_card(findings)),
        "claim-2024.md": as_markdown_page("Reporting checklist", [Section("Items", [checklist])]),
        **{f"{TABLES}/{name}.tex": as_latex(table, shrink=True) for name, table in tables.items()},
    }
    sheets = {"claim-2024.csv": checklist} | {f"{TABLES}/{n}.csv": t for n, t in tables.items()}
    pictures: dict[str, bytes] = {}
    for name, figure in figures.items():
        pictures |= {
            f"{FIGURES}/{name}.svg": figure.content,
            f"{FIGURES}/{name}.pdf": as_pdf(figure),
        }
    return {
        "config.yaml": partial(save_config, config=findings.portable.config),
        **{name: partial(write_text, text=text) for name, text in texts.items()},
        **{name: partial(write_csv, table=as_frame(table)) for name, table in sheets.items()},
        **{name: partial(write_bytes, content=content) for name, content in pictures.items()},
    }


def _guide(
    findings: Findings, figures: Mapping[str, Figure], tables: Mapping[str, Table]
) -> list[Section]:
    rows: Rows = [
        ["methods.txt", "The methods paragraph."],
        ["model-card.md", "The model card."],
        ["claim-2024.md, .csv", "The CLAIM 2024 items, with those left for the author."],
        ["config.yaml", "The run's settings."],
    ]
    for name, figure in figures.items():
        rows.append([f"{FIGURES}/{name}.pdf, .svg", f"{figure.title}. {figure.note}"])
    for name, table in tables.items():
        rows.append([f"{TABLES}/{name}.csv, .tex", f"{table.title}. {table.note}"])
    note = "The LaTeX tables need the graphicx package. A metric's brackets hold its 95% interval."
    repeat: list[Block] = [
        "With your own copy of the data, run: crohnlab fit --config config.yaml data.root=FOLDER",
        f"With the same data and crohnlab {findings.record.versions['crohnlab']}, the folds are "
        f"the same, and the new run.json has the fingerprint {findings.record.fingerprint}.",
    ]
    if findings.portable.to_give:
        repeat.append(
            f"The run also read files from outside its data's folder. Put your own copies in place "
            f"of {PLACEHOLDER} in these settings: {listed(findings.portable.to_give, 20)}."
        )
    result = run_result(findings.record, findings.metrics)
    return [
        Section("Result", [result, Notes(limitations(findings))]),
        Section("Files", [Table("What each file holds", ["File", "Content"], rows, note)]),
        Section("Repeating the run", repeat),
    ]
