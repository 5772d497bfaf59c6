"""Verbs of the generalization study."""

from argparse import Namespace
from pathlib import Path

from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, refuse_overwriting
from crohnlab.errors import UserError, check_range
from crohnlab.reporting.document import Notes, Rows, Section, Table, number


def register(verbs: Verbs) -> None:
    family = verbs.family("complexity", "Complexity measures, and how well they predict the gap.")
    parser = family.add("measure", measure)
    parser.add_argument("folder", type=Path, metavar="RUN_OR_SWEEP")
    parser.add_argument(
        "--out", type=Path, metavar="FILE.csv", help="default: complexity.csv in the folder"
    )
    parser.add_argument(
        "--adjust", action="store_true", help="for the training set's size, if that varies"
    )

    parser = family.add("rank", rank)
    parser.add_argument(
        "tables",
        type=Path,
        nargs="+",
        metavar="TABLE.csv",
        help="one for each data set, the generic one first",
    )
    parser.add_argument("--target", default="gap", metavar="COLUMN")
    parser.add_argument(
        "--axes", nargs="+", default=[], metavar="COLUMN", help="the hyper-parameters"
    )
    parser.add_argument("--repeat", metavar="COLUMN", help="such as seed")
    parser.add_argument("--test-size", type=int, metavar="N", help="default: the test_size column")
    parser.add_argument(
        "--measures",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="default: the other columns of numbers",
    )
    parser.add_argument(
        "--bootstrap", type=int, default=0, metavar="N", help="resamples, for intervals"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="write the tables and a report")

    parser = family.add("fetch", fetch)
    parser.add_argument("name", choices=("cifar10", "svhn", "fashion-mnist"))
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--limit", type=int, metavar="N", help="images of each of its two sets")


def measure(arguments: Namespace) -> Result:
    """Complexity measures of each trained fold, beside its generalization gap."""
    from crohnlab.complexity.measure_runs import measure_folder
    from crohnlab.files.sheets import write_csv
    from crohnlab.tracking.wandb_runs import log_analysis

    table, notes = measure_folder(arguments.folder, arguments.adjust)
    write_csv(out := arguments.out or arguments.folder / "complexity.csv", table)
    figures = table.loc[:, "train_error":]
    rows: Rows = [
        [
            name,
            *(
                number(x, ".4g") if values.count() else "unavailable"
                for x in values.quantile([0, 0.5, 1])
            ),
        ]
        for name, values in figures.items()
    ]
    summary = Table(f"{len(table):,} models", ["Measure", "Lowest", "Median", "Highest"], rows)
    log_analysis(arguments.folder, "complexity", [summary])
    return Result(
        {"models": table.to_dict("records"), "notes": notes}, [summary, Notes(notes)], [out]
    )


def rank(arguments: Namespace) -> Result:
    """Kendall's tau, granulated psi and robust sign-error of each measure in a table of models."""
    check_range("--test-size", arguments.test_size, 1, 1e12)
    check_range("--bootstrap", arguments.bootstrap, 0, 100_000)
    paths, out = arguments.tables, arguments.out
    if out and (out / "report.html").exists() and not (out / "ranking.json").exists():
        raise UserError(f"--out would replace another report in {out}. Choose another folder.")

    from crohnlab.complexity.ranking import rank_measures, read_models
    from crohnlab.complexity.report import ranking_blocks, scatter_plots

    namings = ([path.stem for path in paths], [path.resolve().parent.name for path in paths])
    names = next((one for one in namings if len(set(one)) == len(paths)), [*map(str, paths)])
    options = (
        arguments.target,
        arguments.axes,
        arguments.repeat,
        arguments.measures,
        arguments.test_size,
    )
    sets = {name: read_models(path, *options) for name, path in zip(names, paths, strict=True)}
    rankings = {name: rank_measures(models, arguments.bootstrap) for name, models in sets.items()}
    data = rankings[names[0]] | ({"data_sets": rankings} if len(paths) > 1 else {})
    blocks = ranking_blocks(rankings)
    if not out:
        return Result(data, blocks)

    from crohnlab.files.atomic import write_json
    from crohnlab.reporting.html import write_html
    from crohnlab.reporting.text import write_tables

    refuse_overwriting(out / "ranking.csv", *paths)
    write_json(out / "ranking.json", data)
    written = write_tables(out / "ranking", [block for block in blocks if isinstance(block, Table)])
    sections = [
        Section("Ranking", blocks),
        Section("Each measure", scatter_plots(sets, arguments.target)),
    ]
    write_html(out / "report.html", "Complexity measures and generalization", sections)
    return Result(data, blocks, [*written, out / "report.html"])


def fetch(arguments: Namespace) -> Result:
    """Download a generic data set through torchvision, as a folder that `fit` reads."""
    check_range("--limit", arguments.limit, 1, 1e9)

    from crohnlab.complexity.generic_sets import fetch

    images = fetch(arguments.name, arguments.folder, arguments.limit)
    return Result({"images": images}, [f"{images:,} images."], [arguments.folder])
