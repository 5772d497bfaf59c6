"""Each file's format, and whose gaze it holds if only its name can say."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import TableSource, file_of, first_lines, name_key
from crohnlab.gaze.importing.settings import ImportSettings
from crohnlab.gaze.trackers.registry import TRACKERS, Tracker

OBSERVER = "{observer}"
SESSION_ENDING = re.compile(r"(.+?)[-_ ](?:ses|sess|session|block|run|part|day)[-_ ]?\d+", re.I)
ANY_ENDING = re.compile(r"(.*\d.*)[-_ ][^-_ ]+")


@dataclass(frozen=True, eq=False)
class TrackerFile:
    """One of the files to import.

    Attributes:
        name: What messages call it.
        observer: Who was looking, unless a column says.
        recording: The path without its ending, which the exports of one recording share.
        preference: 0 for the preferred export of a recording, and more for its twins.
    """

    source: TableSource
    name: str
    tracker: Tracker
    observer: str
    recording: Path
    preference: int = 0


def tracker_files(sources: Sequence[TableSource], settings: ImportSettings) -> list[TrackerFile]:
    """The files in the order given, each once, but with twins after the preferred exports."""
    files: dict[object, TrackerFile] = {}
    for number, source in enumerate(sources, start=1):
        tracker = TRACKERS[settings.tracker] if settings.tracker else _recognise(source)
        if isinstance(source, Path):
            files.setdefault(source.resolve(), _on_disk(source, tracker, settings.observer_from))
        else:
            name = f"table{number}"
            files[number] = TrackerFile(source, name, tracker, name, Path(name))
    if not files:
        raise UserError("There is no file to import. Give the eye tracker's files.")
    return sorted(files.values(), key=lambda file: file.preference)


def _recognise(source: TableSource) -> Tracker:
    suffix = source.suffix.lower() if isinstance(source, Path) else ""
    if suffix == ".edf":
        raise UserError(f"{source} is EyeLink's binary format. Convert it with edf2asc first.")
    for tracker in TRACKERS.values():
        if suffix and tracker.suffix == suffix:
            return tracker
    header = first_lines(source) if isinstance(source, Path) else " ".join(map(str, source.columns))
    return next(
        tracker
        for tracker in TRACKERS.values()
        if not tracker.suffix and all(word in name_key(header) for word in tracker.header_words)
    )


def _on_disk(path: Path, tracker: Tracker, pattern: str | None) -> TrackerFile:
    file = file_of(path)
    stem, preference = file.stem + path.name.removeprefix(file.name), 0
    for position, ending in enumerate(tracker.twin_endings):
        if stem.lower().endswith(ending) and len(stem) > len(ending):
            stem, preference = stem[: -len(ending)], position
    recording = file.absolute().with_name(stem)
    observer = _observer_in(recording, file, pattern) if pattern else stem
    return TrackerFile(path, str(path), tracker, observer, recording, preference)


def _observer_in(recording: Path, file: Path, pattern: str) -> str:
    """The part of the path that `{observer}` stands for. A `*` is any text within one name."""
    if pattern.count(OBSERVER) != 1:
        raise UserError(f"--observer-from needs {OBSERVER} once, as in '{OBSERVER}_*'.")
    before, after = (
        re.escape(part.replace("\\", "/")).replace(r"\*", "[^/]*")
        for part in pattern.split(OBSERVER)
    )
    for path in (recording, file.absolute()):
        if match := re.search(f"/{before}([^/]+?){after}$", path.as_posix()):
            return match[1]
    raise UserError(f"--observer-from '{pattern}' does not fit {file}. Change one of the two.")


def check_not_renamed_twins(files: Sequence[TrackerFile]) -> None:
    """Stop at files that hold the same gaze, in a format that exports a recording twice."""
    paths = {file.recording: file.source for file in files[::-1] if file.tracker.twin_endings}
    on_disk = [file_of(path) for path in paths.values() if isinstance(path, Path)]
    if len({path.stat().st_size for path in on_disk}) > 1:
        raise UserError(
            f"{listed(on_disk)} are exports of one recording, and would be different observers. "
            "Give only one of them."
        )


def check_one_file_each(images_by_file: Mapping[TrackerFile, set[str]]) -> None:
    """Stop where files that are named after their observers may not be one for each person."""
    by_recording = {file.recording: file for file in images_by_file}
    by_observer: dict[str, TrackerFile] = {}
    for file in by_recording.values():
        if (earlier := by_observer.setdefault(file.observer.casefold(), file)) is not file:
            raise UserError(
                f"{file.name} and {earlier.name} would be one observer. If the folders are the "
                f"observers, add --observer-from '{OBSERVER}/*'. If both files are one person's, "
                f"add --observer-from '{OBSERVER}'."
            )
    for ending in (SESSION_ENDING, ANY_ENDING):
        families = defaultdict(list)
        for file in by_recording.values():
            if match := ending.fullmatch(file.observer):
                families[match[1]].append(file)
        for person, files in families.items():
            pairs = combinations((images_by_file[file] for file in files), 2)
            if len(files) > 1 and (ending is SESSION_ENDING or not any(a & b for a, b in pairs)):
                rest = files[0].observer.removeprefix(person)
                pattern = OBSERVER + re.sub(
                    r"\d+" if ending is SESSION_ENDING else r"(?<=.).+", "*", rest
                )
                raise UserError(
                    f"{listed((file.name for file in files), 3)} look like sessions of one person, "
                    f"{person}. If they are, add --observer-from '{pattern}'. If each file is a "
                    f"person, add --observer-from '{OBSERVER}'."
                )
