"""The `complexity rank` verb: one table of models for each data set, ranked and reported."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crohnlab.complexity.model_table import ModelColumns, read_models
from crohnlab.complexity.ranking import Ranking, rank_measures
from crohnlab.complexity.report import TERMS, headline, ranking_blocks, scatter_plots
from crohnlab.errors import UserError, check_range
from crohnlab.files.atomic import write_json
from crohnlab.files.outputs import own_outputs
from crohnlab.files.sheets import TableSource, file_of
from crohnlab.reporting.document import Block, Section, Table
from crohnlab.reporting.html import write_html
from crohnlab.reporting.text import write_tables

OUTPUTS = ("ranking.json", "ranking.md", "ranking.csv", "ranking.tex", "report.html")


@dataclass(frozen=True)
class RankedSets:
    """The ranking of each data set, by name, with its tables and the files that hold them."""

    rankings: dict[str, Ranking]
    blocks: list[Block]
    written: list[Path]

    def as_stored(self) -> dict[str, object]:
        """The first data set's ranking, and if there are several, all of them under `data_sets`."""
        first = vars(next(iter(self.rankings.values())))
        return first | {"data_sets": self.rankings} if len(self.rankings) > 1 else first


def rank_tables(
    tables: Sequence[TableSource],
    columns: ModelColumns,
    test_size: int | None = None,
    bootstrap: int = 0,
    out: Path | None = None,
    overwrite: bool = False,
) -> RankedSets:
    """Rank the measures of each table, and with `out` write the tables and a report there."""
    check_range("--test-size", test_size, 1, 1e12)
    check_range("--bootstrap", bootstrap, 0, 100_000)
    named = dict(zip(_set_names(tables), tables, strict=True))
    outputs = [out / name for name in OUTPUTS] if out else []
    inputs = [file_of(table) for table in tables if isinstance(table, Path)]
    with own_outputs("complexity rank", outputs, overwrite, inputs):
        sets = {name: read_models(table, columns, test_size) for name, table in named.items()}
        rankings = {name: rank_measures(models, bootstrap) for name, models in sets.items()}
        ranked = RankedSets(rankings, ranking_blocks(rankings), outputs[1:])
        if out:
            _write(out, ranked, scatter_plots(sets, columns.target), columns.target)
    return ranked


def _set_names(tables: Sequence[TableSource]) -> list[str]:
    """By the files' names, or else their folders', or else their whole paths."""
    if not tables:
        raise UserError("There is no table of models to rank. Give at least one.")
    paths = [table for table in tables if isinstance(table, Path)]
    if len(paths) < len(tables):
        return [f"table {number}" for number in range(1, len(tables) + 1)]
    stems, folders = [path.stem for path in paths], [path.resolve().parent.name for path in paths]
    for names in (stems, folders, [*map(str, paths)]):
        if len(set(names)) == len(paths):
            return names
    raise UserError("One table of models is given twice. Give each data set's table once.")


def _write(out: Path, ranked: RankedSets, figures: list[Block], target: str) -> None:
    write_json(out / "ranking.json", ranked)
    write_tables(out / "ranking", [block for block in ranked.blocks if isinstance(block, Table)])
    sections = [Section("Ranking", ranked.blocks), Section("Each measure", figures)]
    title = "Complexity measures and generalization"
    result = headline(*next(iter(ranked.rankings.items())), target)
    write_html(out / "report.html", title, sections, result, terms=TERMS)
