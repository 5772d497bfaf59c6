"""Eye-tracking studies: importing them, and comparing maps with their gaze."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from crohnlab.api.arguments import Location, TableOrPath, as_names, as_path, as_paths, as_table
from crohnlab.api.result import Result
from crohnlab.gaze.choices import GAZE_METRICS

Item = TypeVar("Item")


def gaze_import(
    files: "TableOrPath | Sequence[TableOrPath]",
    out: Location,
    *,
    stimuli: Location | None = None,
    tracker: str | None = None,
    columns: Mapping[str, str] | None = None,
    observer_from: str | None = None,
    onset: str | None = None,
    offset: str | None = None,
    ignore: str | Sequence[str] = (),
    coordinates: str | None = None,
    screen: tuple[float, float] | None = None,
    screen_cm: tuple[float, float] | None = None,
    distance_cm: float | None = None,
    pixels_per_degree: float | None = None,
    placement: str | None = None,
    shown: tuple[float, float] | None = None,
    allow_outside: bool = False,
    rows_are_fixations: bool = False,
    keep_first: bool = False,
    keep_repeats: bool = False,
    dispersion: float = 1.5,
    min_duration: float = 80,
    overwrite: bool = False,
) -> Result:
    """Turn eye trackers' files into a gaze study, and count whatever is left out.

    Args:
        files: The trackers' files, or DataFrames.
        out: The study's folder. Importing again keeps the groups and labels filled in there.
        stimuli: The folder of images. Without it, an image is as large as it was shown.
        tracker: The files' format, if it is not recognised.
        columns: A table's own names for the fields, as in `{"x": "GazeX"}`.
        observer_from: Which part of a file's path names its observer, as in `"{observer}_*"`.
        onset: How the message begins that marks an image's appearance.
        offset: How the message begins that marks its removal.
        ignore: Columns and messages that have no bearing on the trials.
        coordinates: What x and y are: `screen-pixels`, `screen-fractions`, `screen-percent`,
            `image-pixels`, `image-fractions` or `centre-pixels`.
        screen: The screen's width and height in pixels, if the files do not give them.
        screen_cm: Its width and height in centimetres.
        distance_cm: From the eyes to the screen.
        pixels_per_degree: On the screen. It takes the place of the two measures above.
        placement: `centred`, `fit` or `stretch`. By default it is as the files say, or centred.
        shown: The size that the stimuli were scaled to, in the screen's pixels.
        allow_outside: Go on though over a quarter of an observer's fixations miss the images.
        rows_are_fixations: Your word that a table with no times holds fixations, not samples.
        keep_first: Keep the fixation that was under way as the image appeared.
        keep_repeats: Pool all of an observer's showings of an image. By default the first counts.
        dispersion: For raw samples, the largest width plus height of a fixation, in degrees.
        min_duration: For raw samples, the shortest fixation, in milliseconds.
        overwrite: Replace files that this verb did not write, or that have been edited.

    Returns:
        The counts for each of the `observers`, the number of `images`, and what was left out.

    Example:
        >>> gaze_import(["p1.asc", "p2.asc"], "study", stimuli="images", pixels_per_degree=38)
    """
    from crohnlab.gaze.detection import Thresholds
    from crohnlab.gaze.importing.importer import import_study
    from crohnlab.gaze.importing.settings import ImportSettings

    settings = ImportSettings(
        stimuli=None if stimuli is None else as_path(stimuli),
        tracker=tracker,
        columns=columns or {},
        observer_from=observer_from,
        onset=onset,
        offset=offset,
        ignore=as_names(ignore),
        coordinates=coordinates,
        screen=screen,
        screen_cm=screen_cm,
        distance_cm=distance_cm,
        pixels_per_degree=pixels_per_degree,
        placement=placement,
        shown=shown,
        allow_outside=allow_outside,
        rows_are_fixations=rows_are_fixations,
        keep_first=keep_first,
        keep_repeats=keep_repeats,
        thresholds=Thresholds(dispersion, min_duration),
    )
    sources = [as_table(file) for file in _several(files)]
    summary = import_study(sources, as_path(out), settings, overwrite)
    return Result(summary, summary.blocks(settings.stimuli), [as_path(out)])


def gaze_score(
    study: Location,
    out: Location,
    *,
    maps: Location | Sequence[Location] = (),
    metrics: str | Sequence[str] = GAZE_METRICS,
    count_own_vote: bool = False,
    overwrite: bool = False,
) -> Result:
    """Score maps against each observer's gaze on each image, beside the baselines.

    Args:
        out: The CSV file, which gets a row for each observer, image and source.
        maps: Runs with stored maps, folders from `explain`, or folders of `.npy` or `.png` files.
        metrics: The metrics to work out. `nss` and `cc` are always given, and are far quicker.
        count_own_vote: Count an observer's own vote in the truth that grades them.

    Returns:
        The `means` by source and group, and counts of everything that is not in them.

    Example:
        >>> gaze_score("study", "scores.csv", maps="runs/quick", metrics=["nss", "cc"])["means"]
    """
    from crohnlab.gaze.score_maps import write_scores
    from crohnlab.gaze.study import read_study

    summary = write_scores(
        read_study(as_path(study)),
        as_paths(maps),
        as_path(out),
        as_names(metrics),
        count_own_vote,
        overwrite,
    )
    return Result(summary, summary.blocks(), [as_path(out)])


def gaze_analyze(
    study: Location,
    out: Location,
    *,
    maps: Location | Sequence[Location],
    method: str | None = None,
    primary: str = "group",
    metric: str = "nss",
    experts: str | None = None,
    count_own_vote: bool = False,
    device: str = "auto",
    trust_code: bool = False,
    overwrite: bool = False,
) -> Result:
    """Test whether a network looks where experts look, and more so as it learns.

    Args:
        out: The folder for the report, the scores and the tables.
        maps: As for `gaze_score`. A run that kept no maps of the stimuli is explained first.
        method: The saliency method of the primary test. By default it is the first.
        primary: The primary contrast: `group`, `label`, `interaction` or `group:LABEL`.
        metric: `nss` or `cc`.
        experts: The group to set against the others.
        count_own_vote: Count an observer's own vote in the truth that grades them.
        device: Where a run is explained: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        trust_code: Import the classes that such a run's config names.

    Returns:
        What analysis.json holds, with the primary test under `primary`.

    Example:
        >>> gaze_analyze("study", "analysis", maps="runs/quick")["primary"]["p"]
    """
    from crohnlab.gaze.analysis import Question
    from crohnlab.gaze.analysis_folder import REPORT, write_analysis
    from crohnlab.gaze.report.page import headline_blocks
    from crohnlab.gaze.study import read_study
    from crohnlab.saliency.options import MapOptions

    analysis = write_analysis(
        read_study(as_path(study)),
        as_paths(maps),
        as_path(out),
        Question(method, metric, primary, experts, count_own_vote),
        MapOptions(device=device, trust_code=trust_code),
        overwrite,
    )
    return Result(analysis.results, headline_blocks(analysis), [as_path(out) / REPORT])


def gaze_masks(
    study: Location, out: Location, *, group: str | None = None, overwrite: bool = False
) -> Result:
    """Write a study's gaze as masks to train with, in `out`/masks.

    Args:
        group: Use only this group's gaze. By default everyone's is used.

    Returns:
        The number of `masks`, and the images `without_gaze`.
    """
    from crohnlab.gaze.mask_export import write_gaze_masks
    from crohnlab.gaze.study import read_study

    written = write_gaze_masks(read_study(as_path(study)), group, as_path(out), overwrite)
    return Result(written, written.blocks(), [written.out])


def gaze_power(
    pilot: TableOrPath,
    *,
    source: str | None = None,
    effect: float | None = None,
    observers: int | Sequence[int] = (10, 20, 40),
    images: int | Sequence[int] = (50, 100, 250),
    simulations: int = 200,
    seed: int = 0,
    primary: str = "group",
    metric: str = "nss",
    experts: str | None = None,
) -> Result:
    """Work out how many observers and images a study needs, from a pilot's scores.

    Args:
        pilot: The table from `gaze_score`, or the folder from `gaze_analyze`.
        source: Which maps. By default they are the first that are no baseline.
        effect: The difference to detect. By default it is the pilot's own.
        observers: The numbers of observers to try, each with each number of `images`.
        primary: The contrast, which with `metric` and `experts` is as for `gaze_analyze`.

    Returns:
        The `power` of each size, and the `smallest` size that reaches 80%.

    Example:
        >>> gaze_power("analysis", effect=0.2, observers=[10, 20], images=100)["smallest"]
    """
    from crohnlab.gaze.power import read_pilot, simulate_power

    fitted = read_pilot(as_table(pilot), source, metric, primary, experts)
    table = simulate_power(fitted, effect, _several(observers), _several(images), simulations, seed)
    return Result(table, table.blocks())


def _several(value: Item | Sequence[Item]) -> list[Item]:
    is_several = isinstance(value, Sequence) and not isinstance(value, str)
    return list(value) if is_several else [value]  # type: ignore[arg-type, list-item]
