"""The reading app's verb."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs
from crohnlab.errors import UserError
from crohnlab.reporting.document import Notes, Table

log = logging.getLogger(__name__)

MODES = {
    "annotate": "go through the exam in order, as the selector (phase 1)",
    "blind": "read in a random order of their own (phase 2)",
    "consensus": "settle the discordant frames, seeing everyone's answers (phase 3)",
    "assisted": "read with the model's findings and maps",
}


def register(verbs: Verbs) -> None:
    parser = verbs.add("review", review)
    parser.add_argument(
        "exams", type=Path, nargs="+", metavar="DIR", help="a screened exam, a video or frames"
    )
    for mode, task in MODES.items():
        parser.add_argument(f"--{mode}", nargs="+", default=[], metavar="NAME", help=f"who {task}")
    parser.add_argument(
        "--frames", help="for blind reading: all, selected, sample:N, or numbers like 10-90,400"
    )
    parser.add_argument("--revoke", nargs="+", default=[], metavar="NAME", help="end these links")
    parser.add_argument("--export", type=Path, metavar="STUDY", help="write readings, do not serve")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for an exam that is not screened")
    parser.add_argument("--whole-frame", action="store_true", help="crop and mask nothing")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8420, help="0 takes a free one")


def review(arguments: Namespace) -> Result:
    """Serve the reading app, with a secret link for each reader; or export the readings."""
    if arguments.export:
        return _export(arguments)
    if len(arguments.exams) > 1:
        raise UserError("The app serves one exam. Give one, or add --export STUDY.")

    from crohnlab.exam.report import problem_notes
    from crohnlab.review.server import listen, serve
    from crohnlab.review.session import Review

    session = Review(_prepared(arguments))
    listener, address = listen(arguments.host, arguments.port)
    readers = session.enrol(
        {mode: getattr(arguments, mode) for mode in MODES}, arguments.revoke, arguments.frames
    )
    links = [
        {"reader": one.name, "mode": one.mode, "link": f"{address}/r/{one.secret}/"}
        for one in readers
    ]
    note = f"Give each reader their own link. Readings go to {session.exam.readings}. Ctrl+C stops."
    table = Table("Links", ["Reader", "Mode", "Link"], [[*one.values()] for one in links], note)
    data = {"exam": session.exam.path, "readers": links}
    return Result(
        data, [Notes(problem_notes(session.record)), table], then=lambda: serve(session, listener)
    )


def _exam_folder(path: Path, out: Path | None) -> Any:
    from crohnlab.exam.folder import ExamFolder

    if (exam := ExamFolder(path)).exists():
        return exam
    return ExamFolder(out or path.resolve().with_name(f"{path.resolve().name}-review"))


def _prepared(arguments: Namespace) -> Any:
    path = arguments.exams[0]
    exam = _exam_folder(path, arguments.out)
    if exam.path != path:
        from crohnlab.exam.screening import claim, screen
        from crohnlab.exam.sources import open_source

        source = open_source(path)
        with claim(exam, path):
            screen(source, None, exam, arguments.whole_frame)
    return exam


def _export(arguments: Namespace) -> Result:
    from crohnlab.review.export import export_study

    exams = [_exam_folder(path, arguments.out) for path in arguments.exams]
    found = export_study(exams, arguments.export)
    summary = "{readings:,} readings of {frames:,} frames; {labelled:,} frames have a label."
    return Result(found, [summary.format(**found), Notes(found["notes"])], [arguments.export])
