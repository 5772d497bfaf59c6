"""The reading app, and what follows from its readings."""

from collections.abc import Mapping, Sequence

from crohnlab.api.arguments import Location, TableOrPath, as_names, as_path, as_paths, as_table
from crohnlab.api.result import Result
from crohnlab.errors import UserError
from crohnlab.reporting.document import Notes

Names = str | Sequence[str]


def review(
    exams: Location | Sequence[Location],
    *,
    annotate: Names = (),
    blind: Names = (),
    consensus: Names = (),
    assisted: Names = (),
    paired: Names = (),
    coordinator: Names = (),
    revoke: Names = (),
    restore: Names = (),
    frames: str | None = None,
    classes: Sequence[str] | None = None,
    washout: float | None = None,
    name: str | None = None,
    patient: str | None = None,
    date: str | None = None,
    details: "TableOrPath | None" = None,
    export: Location | None = None,
    reports: Location | None = None,
    overwrite: bool = False,
    out: Location | None = None,
    whole_frame: bool = False,
    one_exam: bool = False,
    host: str = "127.0.0.1",
    port: int = 8420,
    url: str | None = None,
) -> Result:
    """Get the reading app ready for some exams, or export their readings or reports.

    Args:
        exams: Exams' folders, a folder of them, videos, or folders of images.
        annotate: Those who go through each exam in order, without the model.
        blind: Those who answer the `frames` in an order of their own.
        consensus: Those who settle the discordant frames.
        assisted: Those who read with the model's findings and maps.
        paired: Those who read each exam twice, unaided and aided, in a counterbalanced order.
        coordinator: Those who follow everyone's progress, and add or revoke readers.
        revoke: Those whose links end.
        restore: Revoked readers who get a link again.
        frames: What is read blind: `all`, `selected`, `sample:N`, or numbers like `10-90,400`.
        classes: The normal class, then the others from least to most severe.
        washout: The least number of days between a paired reader's two readings of an exam.
        name: A single exam's name, which its readers see.
        patient: Its patient's code, by which an export groups exams.
        date: Its date, for the report.
        details: A table of `exam`, `name`, `patient` and `date`, for several exams.
        export: Write the readings as a study in this folder, and serve nothing.
        reports: Write each finished reading's report in this folder, and serve nothing.
        overwrite: Replace edited files of an export or reports, and drop an earlier export's exams
            that are not given.
        out: Where a video or images are kept once masked.
        whole_frame: Crop and mask nothing of a video or images.
        one_exam: Take a folder as one exam, though it has subfolders or several series of names.
        host: The address to listen on.
        port: The port, or 0 for a free one.
        url: The address at which a proxy offers the app, with which the links then start.

    Returns:
        The links under `readers`, and as `.then` the function that serves them until it is
        interrupted. With `export` or `reports`, what was written.

    Example:
        >>> app = review("exam", blind=["Ana", "Ben"], frames="sample:500")
        >>> print(app)
        >>> threading.Thread(target=app.then, daemon=True).start()
    """
    from crohnlab.review import workflows
    from crohnlab.review.enrolment import Enrolment
    from crohnlab.review.exam_paths import find_exams
    from crohnlab.review.ready_app import Address

    if export and reports:
        raise UserError("Give --export or --reports, and run the command again for the other.")
    roles = {"annotate": annotate, "blind": blind, "consensus": consensus, "assisted": assisted}
    roles |= {"paired": paired, "coordinator": coordinator}
    names = {role: as_names(given) for role, given in roles.items()}
    given = {"name": name, "patient": patient, "date": date}
    setup = workflows.Setup(
        Enrolment(names, as_names(revoke), as_names(restore), frames, classes, washout),
        {key: str(text) for key, text in given.items() if text is not None},
        None if details is None else as_table(details),
    )
    masked_into, serves = as_path(out) if out else None, not (export or reports)
    folders = list(find_exams(as_paths(exams), masked_into, whole_frame, one_exam, prepare=serves))
    if export:
        summary = workflows.export_cohort(folders, setup, as_path(export), overwrite)
        return Result(summary, summary.blocks(), [summary.out])
    if reports:
        written = workflows.write_reports(folders, setup, as_path(reports), overwrite)
        return Result(written, [Notes(written.notes)], written.reports)
    app = workflows.prepare_app(folders, setup, Address(host, port, url))
    return Result(app, app.blocks(), then=app.serve)


def reader_study(
    exams: Location | Sequence[Location],
    reference: "TableOrPath | None" = None,
    *,
    map: Mapping[str, str] | None = None,
) -> Result:
    """Say whether the model's help changed what paired readers found, and how long they took.

    Args:
        exams: The exams that `review(paired=...)` served, or their folder.
        reference: A table of `exam`, `first_frame` and `last_frame` for each true lesion. Without
            it, the reference is the consensus of the other readers.
        map: Sends a label of the table that is not the model's to `"lesion"`, `"normal"` or
            `"skip"`.

    Example:
        >>> reader_study("exams", "lesions.csv")["time_ratio"]["value"]
        0.52
    """
    from crohnlab.review.exam_paths import find_exams
    from crohnlab.review.reader_study import analyse_reader_study

    table = None if reference is None else as_table(reference)
    study = analyse_reader_study(list(find_exams(as_paths(exams))), table, map)
    return Result(study, study.blocks())


def ranking_serve(
    study: Location,
    *,
    maps: Location | None = None,
    images: Location | Sequence[Location] = (),
    readers: Names = (),
    revoke: Names = (),
    host: str = "127.0.0.1",
    port: int = 8420,
    url: str | None = None,
) -> Result:
    """Get the app ready in which readers rank saliency maps, blind to the methods.

    Args:
        study: The folder for the pictures and the rankings.
        maps: For a new study, the folder that `explain` wrote with two or more methods.
        images: For a new study, the images that `explain` was given.
        readers: Those to add.
        revoke: Those whose links end.
        host: The address to listen on.
        port: The port, or 0 for a free one.
        url: The address at which a proxy offers the app.

    Returns:
        The links under `readers`, and as `.then` the function that serves them.
    """
    from crohnlab.review.ranking.workflows import prepare_ranking
    from crohnlab.review.ready_app import Address

    sources = (as_path(maps) if maps else None, as_paths(images))
    people = (as_names(readers), as_names(revoke))
    app = prepare_ranking(as_path(study), *sources, *people, Address(host, port, url))
    return Result(app, app.blocks(), then=app.serve)


def ranking_results(
    study: Location, out: Location | None = None, overwrite: bool = False
) -> Result:
    """Say which saliency method the readers prefer. With `out`, write every ranking as a table."""
    from crohnlab.review.ranking.workflows import ranking_preferences

    table = as_path(out) if out else None
    preferences = ranking_preferences(as_path(study), table, overwrite)
    return Result(preferences, preferences.blocks(), [table] if table else [])
