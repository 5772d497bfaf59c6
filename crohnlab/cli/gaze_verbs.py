"""Verbs that compare maps with people's gaze."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs, key_values, refuse_overwriting
from crohnlab.errors import UserError, check_range, listed
from crohnlab.gaze.metrics import GAZE_METRICS
from crohnlab.reporting.document import Notes, Table, count, number, percent
from crohnlab.runs.run import Run

TRACKERS = ("eyetribe", "eyelink", "dataviewer", "tobii", "gazepoint", "table")
WANTED_POWER = 0.8


def register(verbs: Verbs) -> None:
    gaze = verbs.family("gaze", "Eye-tracking studies: import, score, analyze, masks, power.")
    _register_import(gaze.add("import", import_files))

    parser = gaze.add("score", score)
    _add_study(parser, maps_required=False)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv")
    parser.add_argument(
        "--metrics",
        nargs="+",
        choices=GAZE_METRICS,
        default=GAZE_METRICS,
        help="nss and cc are always given, and far quicker than the rest",
    )

    parser = gaze.add("analyze", analyze)
    _add_study(parser, maps_required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--method", help="of the primary contrast (default: the first, Gradients)")
    _add_question(parser)

    parser = gaze.add("masks", masks)
    parser.add_argument("study", type=Path, metavar="STUDY")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--group", help="only these observers (default: all)")

    parser = gaze.add("power", power)
    parser.add_argument("pilot", type=Path, metavar="SCORES.csv", help="from gaze score or analyze")
    parser.add_argument("--source", help="which maps (default: the first that is no baseline)")
    parser.add_argument(
        "--effect", type=float, help="the contrast to detect (default: the pilot's)"
    )
    parser.add_argument("--observers", type=int, nargs="+", default=[10, 20, 40], metavar="N")
    parser.add_argument("--images", type=int, nargs="+", default=[50, 100, 250], metavar="N")
    parser.add_argument("--simulations", type=int, default=200, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    _add_question(parser)


def _size(text: str) -> tuple[float, float]:
    width, height = (float(part) for part in text.lower().replace(",", ".").split("x"))
    if not (0 < width < 1e5 and 0 < height < 1e5):
        raise ArgumentTypeError("give a positive WIDTHxHEIGHT")
    return width, height


def _register_import(parser: ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    parser.add_argument("--out", type=Path, required=True, metavar="STUDY")
    parser.add_argument(
        "--stimuli", type=Path, metavar="DIR", help="without it, an image is the whole screen"
    )
    parser.add_argument("--tracker", choices=TRACKERS, help="default: recognised from the file")
    parser.add_argument(
        "--column",
        nargs="+",
        action="extend",
        default=[],
        metavar="FIELD=NAME",
        help="as in x=GazeX",
    )
    parser.add_argument("--screen", type=_size, metavar="WxH", help="in pixels")
    parser.add_argument("--screen-cm", type=_size, metavar="WxH")
    parser.add_argument("--distance-cm", type=float, help="from the eyes to the screen")
    parser.add_argument(
        "--pixels-per-degree", type=float, help="on the screen, instead of the two above"
    )
    parser.add_argument("--placement", choices=("centred", "fit", "stretch"), default="centred")
    parser.add_argument(
        "--shown", type=_size, metavar="WxH", help="the size that stimuli were scaled to"
    )
    parser.add_argument(
        "--keep-first", action="store_true", help="keep the fixation under way at onset"
    )
    parser.add_argument(
        "--dispersion",
        type=float,
        default=1.5,
        metavar="DEGREES",
        help="of a fixation, for raw samples",
    )
    parser.add_argument("--min-duration", type=float, default=80, metavar="MS", help="likewise")


def _add_study(parser: ArgumentParser, maps_required: bool) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY")
    parser.add_argument(
        "--maps",
        "--run",
        type=Path,
        nargs="+",
        default=[],
        required=maps_required,
        metavar="MAPS",
        help="run folders, what explain wrote, or folders of .npy or .png",
    )
    parser.add_argument(
        "--count-own-vote", action="store_true", help="in grading an observer, as the thesis did"
    )


def _add_question(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--primary",
        default="group",
        metavar="CONTRAST",
        help="group, label, interaction or group:LABEL",
    )
    parser.add_argument("--metric", choices=GAZE_METRICS[:2], default="nss")
    parser.add_argument("--experts", metavar="GROUP", help="the group to set against the others")


def import_files(arguments: Namespace) -> Result:
    """Turn eye trackers' files into a gaze study."""
    for name in ("distance_cm", "pixels_per_degree", "dispersion", "min_duration"):
        check_range(f"--{name.replace('_', '-')}", getattr(arguments, name), 0.01, 5000)

    from crohnlab.gaze.detection import Thresholds
    from crohnlab.gaze.importer import QUALITY, ImportSettings, import_study

    given = {
        name: value
        for name, value in vars(arguments).items()
        if name in ImportSettings.__annotations__
    }
    thresholds = Thresholds(arguments.dispersion, arguments.min_duration)
    settings = ImportSettings(
        **given, columns=key_values("--column", arguments.column), thresholds=thresholds
    )
    found = import_study(arguments.files, arguments.out, settings)
    rows = [
        [row["observer"], *(count(row[name]) for name in QUALITY)] for row in found["observers"]
    ]
    header = [name.replace("_", " ").capitalize() for name in ("observer", *QUALITY)]
    notes = ["Next, fill in groups in observers.csv and labels in images.csv, or add answers.csv."]
    if found["not_stimuli"]:
        notes.append(f"Not in {arguments.stimuli}, and left out: {listed(found['not_stimuli'])}.")
    return Result(
        found, [Table(f"{found['images']:,} images", header, rows), Notes(notes)], [arguments.out]
    )


def score(arguments: Namespace) -> Result:
    """Score maps against each observer's gaze on each image."""
    from crohnlab.files.sheets import write_csv
    from crohnlab.gaze.account import account_notes
    from crohnlab.gaze.labels import image_labels, observer_groups
    from crohnlab.gaze.map_sources import find_maps
    from crohnlab.gaze.scoring import score_study
    from crohnlab.gaze.study import read_study

    study = read_study(arguments.study)
    refuse_overwriting(
        arguments.out,
        *(study.folder / f"{name}.csv" for name in ("fixations", "images", "observers", "answers")),
    )
    groups = observer_groups(study, arguments.count_own_vote)
    scores = score_study(
        study, find_maps(arguments.maps, study), groups, image_labels(study), arguments.metrics
    )
    table, account, metrics = scores.table(), scores.account(study), list(scores.of_series)
    write_csv(arguments.out, table.round(6))
    means = table.groupby(["source", "group"], sort=False)[metrics].mean().reset_index()
    rows = [[source, group, *map(number, values)] for source, group, *values in means.to_numpy()]
    data = {"synthetic": study.synthetic, "means": means.to_dict("records"), **account}
    heading = f"Means over {len(scores.trials):,} {'synthetic ' * study.synthetic}trials"
    return Result(
        data,
        [Table(heading, ["Source", "Group", *metrics], rows), Notes(account_notes(account))],
        [arguments.out],
    )


def analyze(arguments: Namespace) -> Result:
    """Does the network look where experts look, and more so as it learns?"""
    from crohnlab.files.atomic import write_json
    from crohnlab.files.sheets import write_csv
    from crohnlab.gaze.analysis import Question, analyse, choose_factors
    from crohnlab.gaze.map_sources import has_stored_maps
    from crohnlab.gaze.report import agreement_table, gaze_sections
    from crohnlab.gaze.study import read_study
    from crohnlab.reporting.html import write_html
    from crohnlab.reporting.text import write_tables
    from crohnlab.tracking.wandb_runs import log_analysis

    study, out = read_study(arguments.study), arguments.out
    if Run(out).exists():
        raise UserError(
            f"--out would replace the report of the run in {out}. Choose another folder."
        )
    question = Question(
        arguments.method,
        arguments.metric,
        arguments.primary,
        arguments.experts,
        arguments.count_own_vote,
    )
    choose_factors(study, question)  # a fault in the study is reported before any map is made
    sources: list[Path] = []
    for source in arguments.maps:
        if Run(source).exists() and study.stimuli and not has_stored_maps(Run(source), study):
            from crohnlab.saliency.explain import load_explainers, write_explanations
            from crohnlab.saliency.map_folder import MapFolder

            made = out / "maps" / source.resolve().name
            made = made.with_name(f"{made.name}-{len(sources) + 1}") if made in sources else made
            explainers = load_explainers(str(source), None, None, "predicted")
            write_explanations(str(source), explainers, study.stimuli, MapFolder(made), human=False)
            source = made
        sources.append(source)
    analysis = analyse(study, sources, question)
    sections = gaze_sections(analysis)
    write_csv(out / "scores.csv", analysis.scores.table().round(6))
    write_json(out / "analysis.json", analysis.results)
    write_tables(
        out / "tables",
        [block for section in sections for block in section.blocks if isinstance(block, Table)],
    )
    write_html(
        out / "report.html", f"Gaze analysis{' (synthetic data)' * study.synthetic}", sections
    )
    primary = analysis.results["agreement"][analysis.results["primary"]["source"]]
    means = {metric: mean["value"] for metric, mean in primary.items()}
    log_analysis(arguments.maps[0], "gaze", [agreement_table(analysis.results)], means)
    return Result(analysis.results, sections[0].blocks, [out / "report.html"])


def masks(arguments: Namespace) -> Result:
    """Write a study's gaze as masks to train with."""
    from crohnlab.gaze.mask_export import write_gaze_masks
    from crohnlab.gaze.study import read_study

    written = write_gaze_masks(read_study(arguments.study), arguments.group, arguments.out)
    advice = f"{written:,} masks. Train with data.masks={arguments.out / 'masks'}."
    return Result({"masks": written, "out": arguments.out}, [advice], [arguments.out])


def power(arguments: Namespace) -> Result:
    """How many observers and images a study needs, from a pilot's scores."""
    check_range("--simulations", arguments.simulations, 10, 100_000)
    check_range("--seed", arguments.seed, 0, 2**32 - 1)
    check_range("--effect", arguments.effect, -1e6, 1e6)
    for option, sizes, most in (
        ("--observers", arguments.observers, 500),
        ("--images", arguments.images, 5000),
    ):
        for size in sizes:
            check_range(option, size, 4, most)

    from crohnlab.gaze.power import read_pilot, simulate_power

    source, pilot, factors, contrast = read_pilot(
        arguments.pilot, arguments.source, arguments.metric, arguments.primary, arguments.experts
    )
    observed = pilot.test(factors.weights(pilot, contrast))["estimate"]
    effect = observed if arguments.effect is None else arguments.effect
    found = simulate_power(
        pilot,
        factors,
        contrast,
        effect,
        (arguments.observers, arguments.images),
        arguments.simulations,
        arguments.seed,
    )
    rows = [[count(row["observers"]), count(row["images"]), percent(row["power"])] for row in found]
    enough = [row for row in found if row["power"]["value"] >= WANTED_POWER]
    least = min(enough, key=lambda row: (row["observers"], row["images"]), default=None)
    notes = [
        f"{least['observers']} observers and {least['images']} images reach "
        f"{WANTED_POWER:.0%} power with the fewest observers."
        if least
        else f"None of these reaches {WANTED_POWER:.0%} power."
    ]
    if arguments.effect is None:
        notes.append(
            "The effect is the pilot's own, which is often too hopeful. "
            "Give the smallest that matters with --effect."
        )
    heading = (
        f"Power to detect {effect:.3g} in {arguments.metric.upper()} of {source} "
        f"({arguments.primary}), at p < 0.05"
    )
    data = {
        "source": source,
        "effect": effect,
        "variances": pilot.variances,
        "power": found,
        "smallest": least,
    }
    return Result(data, [Table(heading, ["Observers", "Images", "Power, %"], rows), Notes(notes)])
