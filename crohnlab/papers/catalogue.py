"""Every table by name. The Makefile reads the names from here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from crohnlab.config.loading import shipped_recipes
from crohnlab.errors import UserError, suggestion
from crohnlab.files.outputs import own_outputs
from crohnlab.papers import attention, labels, reactive_bias, rosa
from crohnlab.papers.workbench import Workbench
from crohnlab.reporting.document import Table
from crohnlab.reporting.text import as_frame, write_tables
from crohnlab.sweeps.report import table_files
from crohnlab.tracking.wandb_runs import log_analysis

TABLES: dict[str, tuple[str, Callable[[Workbench], list[Table]]]] = {
    "1.4": ("Agreement between readers", labels.agreement),
    "1.5": ("ResNet34 by label version", partial(labels.accuracy_by_version, "1.5")),
    "1.6": ("VGG16 by label version", partial(labels.accuracy_by_version, "1.6")),
    "1.7": ("VGG19 by label version", partial(labels.accuracy_by_version, "1.7")),
    "3.1": ("The glimpse agent, on all frames", partial(labels.accuracy_by_version, "3.1")),
    "3.2": ("The glimpse agent, on common frames", partial(labels.accuracy_by_version, "3.2")),
    "3.11": ("Stability of maps on normal frames", partial(attention.stability, "normal")),
    "3.12": ("Stability of maps on lesion frames", partial(attention.stability, "lesion")),
    "4.1": ("Accuracy of observers and networks", attention.readers_and_networks),
    "4.2": ("Maps against gaze, by CC", partial(attention.likeness_to_gaze, "cc")),
    "4.3": ("Maps against gaze, by NSS", partial(attention.likeness_to_gaze, "nss")),
    "rosa": ("Complexity measures against generalization", rosa.measures),
    "reactive-bias": ("Vision transformers with and without Reactive Bias", reactive_bias.accuracy),
}
PAPERS = {"rosa": "Rosa (2023), table 1", "reactive-bias": "Suzuki et al. (2024)"}
NAMES_PEOPLE = ("4.1",)  # and so never goes to W&B
SMALL_NOTE = (
    "Small setting: tiny networks stand in for those named, and train for seconds. It shows that "
    "the steps work, and reproduces nothing."
)


@dataclass(frozen=True)
class PaperTable:
    """What `table --json` prints: the main table's rows, by column, and its note."""

    rows: list[dict[str, object]]
    note: str
    synthetic: bool
    small: bool


def refuse_without_data(name: str, trains: bool) -> None:
    """Without `--data`, `table` can only show a sweep that has already run."""
    has_recipe = {name, f"table-{name}"} & shipped_recipes().keys()
    if trains or (name in TABLES and not has_recipe):
        raise UserError("A paper's table is made from a data set. Add --data DIR.")


def make_table(name: str, bench: Workbench) -> list[Table]:
    """The named table and any that go with it, training whatever is missing."""
    if name not in TABLES:
        raise UserError(f"There is no table '{name}'. {suggestion(name, TABLES)}")
    title, make = TABLES[name]
    bench.synthetic = bench.layout.is_synthetic
    main, *others = make(bench)
    paper = PAPERS.get(name, f"Vallée (2022), table {name}")
    notes = [
        *([SMALL_NOTE] if bench.small else []),
        f"Quoted values are from {paper}.",
        *bench.notes,
    ]
    main.title, main.note = title, " ".join(dict.fromkeys(notes))
    applies = {"synthetic data": bench.synthetic, "small setting": bench.small}
    if marks := [mark for mark in applies if applies[mark]]:
        for table in (main, *others):
            table.title += f" ({', '.join(marks)})"
    return [main, *others]


def write_paper_table(
    name: str, bench: Workbench, stem: Path, overwrite: bool
) -> tuple[PaperTable, list[Table], list[Path]]:
    """Make a table, and write it as Markdown, CSV and LaTeX."""
    with own_outputs("table", table_files(stem), overwrite):
        tables = make_table(name, bench)
        written = write_tables(stem, tables)
    if bench.trained and name not in NAMES_PEOPLE:
        log_analysis(bench.trained[0], "table", tables)
    rows = as_frame(tables[0]).to_dict("records")
    return PaperTable(rows, tables[0].note, bench.synthetic, bench.small), tables, written
