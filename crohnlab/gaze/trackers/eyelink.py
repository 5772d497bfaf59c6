"""EyeLink's ASC files. Gaze is given to the image that was on the screen at its time."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import TableSource
from crohnlab.gaze.trackers.eyelink_log import END, START, Log, Message, read_logs
from crohnlab.gaze.trackers.eyelink_showings import Showing, ShowingFinder
from crohnlab.gaze.trackers.eyelink_trials import (
    IMAGE_FILE,
    LoggedTrial,
    is_image_variable,
    split_trials,
)
from crohnlab.gaze.trackers.recording import (
    NO_IMAGE,
    ONSET_SLACK_MS,
    ReadOptions,
    Recording,
    Trial,
)

# What the tracker writes of itself, and what is meant for Data Viewer.
ROUTINE_MESSAGE = re.compile(
    r"!|TRIAL(ID|_VAR|_RESULT)|RECCFG|ELCL|THRESHOLDS|CAMERA_|PUPIL_DATA|DRIFTCORRECT|VALIDATE"
)
# A message that comes once in this share of the showings may mark a change of screen.
REGULAR_SHARE = 0.25


def read(source: TableSource, options: ReadOptions) -> Recording:
    """The showings of an ASC file, and the gaze between them."""
    if not isinstance(source, Path):
        raise UserError("--tracker eyelink reads ASC files. For a table, use dataviewer or table.")
    logs = read_logs(source)
    _check_options(source, logs, options)
    trials, notes = [], []
    for log in logs:
        starts = max(log.fixations, key=len, default=np.empty((0, 4)))[:, 0]
        finder = ShowingFinder(source, options, starts)
        shown = _showings(split_trials(log), finder)
        notes += finder.notes + _check_unread_messages(finder, shown)
        trials += _with_gaze(log, [showing for _, showing in shown])
    return Recording(trials, notes=tuple(notes))


def _check_options(path: Path, logs: list[Log], options: ReadOptions) -> None:
    if others := [field for field in options.columns if field != "image"]:
        raise UserError(
            f"{path} has no columns for --column {listed(others)} to name. An ASC file takes "
            "only --column image=VARIABLE, for the TRIAL_VAR that names each trial's image."
        )
    messages = [message for log in logs for message in log.messages]
    wanted = {"--onset": options.onset, "--offset": options.offset}
    if variable := options.columns.get("image"):
        wanted["--column"] = f"TRIAL_VAR {variable} "
    for option, beginning in wanted.items():
        if beginning and not any(message.is_any(beginning) for message in messages):
            own = (
                _kind(message) for message in messages if not ROUTINE_MESSAGE.match(message.text)
            )
            raise UserError(
                f"{option}: {path} has no message that begins '{beginning.strip()}'. Besides Data "
                f"Viewer's, it has {listed(filter(None, dict.fromkeys(own)), 12)}."
            )


def _showings(
    trials: list[LoggedTrial], finder: ShowingFinder
) -> list[tuple[LoggedTrial, Showing]]:
    before_any, *marked = trials
    recorded = [trial for trial in marked if trial.recordings]
    if unrecorded := [trial.name or "without a name" for trial in marked if not trial.recordings]:
        finder.notes.append(f"Nothing was recorded in the trials {listed(unrecorded)}.")
    if before_any.recordings and before_any.loads():
        recorded.insert(0, before_any)
    # A trial's own name stands for its image only where the file has nothing better.
    names_images = "image" in finder.options.columns or any(
        trial.loads() or any(map(is_image_variable, trial.messages)) for trial in marked
    )
    shown = []
    for number, trial in enumerate(recorded, start=1):
        name_serves = not names_images or re.search(IMAGE_FILE, trial.name, re.I)
        fallback = (trial.name or f"trial{number}") if name_serves else ""
        shown += [(trial, showing) for showing in finder.showings(trial, fallback)]
    return shown


def _kind(message: Message) -> str:
    """A message without the numbers and file names that change from trial to trial."""
    return re.split(rf"\d|\S+{IMAGE_FILE}", message.text, maxsplit=1, flags=re.I)[0].strip(" _-:=")


def _check_unread_messages(
    finder: ShowingFinder, shown: list[tuple[LoggedTrial, Showing]]
) -> list[str]:
    """Stop at a message that regularly parts a showing's fixations. Name the irregular ones."""
    starts, ignored = finder.fixation_starts, finder.options.ignored
    once_in: Counter[str] = Counter()
    unread: dict[str, None] = {}
    for trial, showing in shown:
        first, last = showing.onset + ONSET_SLACK_MS, showing.offset - ONSET_SLACK_MS
        if len(starts):  # only a message between two fixations could change what is kept
            own = starts[(starts > first) & (starts < showing.offset)]
            first, last = own.min(initial=np.inf), own.max(initial=-np.inf)
        kinds = Counter(
            _kind(message) or message.text
            for message in trial.messages
            if first < message.time < last
            and not (ROUTINE_MESSAGE.match(message.text) or message.is_any(START, END, *ignored))
        )
        unread |= dict.fromkeys(kinds)
        once_in.update(kind for kind, times in kinds.items() if times == 1)
    for kind, showings in once_in.most_common(1):
        if showings >= REGULAR_SHARE * len(shown):
            raise UserError(
                f"{finder.path}: the message '{kind}' comes in mid-viewing in {showings:,} of "
                f"{len(shown):,} trials. If the image appears then, add --onset '{kind}'. If it "
                f"goes, add --offset '{kind}'. If it stays as it is, add --ignore '{kind}'."
            )
    if not unread:
        return []
    return [
        f"These messages came in mid-viewing and were not read: {listed(unread)}. If one marks a "
        "change of screen, name it with --onset or --offset."
    ]


def _with_gaze(log: Log, showings: list[Showing]) -> list[Trial]:
    """A trial for each showing, and a last one of all the gaze that fell in none."""
    unclaimed = [np.ones(len(rows), bool) for rows in log.fixations]
    unclaimed_samples = np.ones(len(log.samples), bool)
    trials = []
    for showing in showings:
        during = [
            (rows[:, 0] < showing.offset) & ~(rows[:, 0] + rows[:, 1] < showing.onset)
            for rows in log.fixations
        ]
        unclaimed = [free & ~taken for free, taken in zip(unclaimed, during, strict=True)]
        span = slice(*np.searchsorted(log.samples[:, 0], [showing.onset, showing.offset]))
        unclaimed_samples[span] = False
        fixations, other_eye = _best_eye(log, during)
        trials.append(
            Trial(
                showing.image,
                fixations,
                log.samples[span],
                showing.onset,
                screen=log.screen,
                place=showing.place,
                other_eye=other_eye,
            )
        )
    fixations, other_eye = _best_eye(log, unclaimed)
    samples = log.samples[unclaimed_samples]
    return [*trials, Trial(NO_IMAGE, fixations, samples, screen=log.screen, other_eye=other_eye)]


def _best_eye(log: Log, chosen: list[np.ndarray]) -> tuple[np.ndarray | None, int]:
    """The chosen fixations of the eye that was tracked for longer, and how many the other has."""
    eyes = [rows[own] for rows, own in zip(log.fixations, chosen, strict=True)]
    if not eyes:
        return None, 0
    best = max(eyes, key=lambda rows: (np.nansum(rows[np.isfinite(rows[:, 2]), 1]), len(rows)))
    return best, sum(map(len, eyes)) - len(best)
