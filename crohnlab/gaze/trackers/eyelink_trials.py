"""Which of an EyeLink log's messages belong to each trial."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

from crohnlab.gaze.trackers.eyelink_log import END, START, Log, Message
from crohnlab.gaze.trackers.recording import StatedPlace

IMAGE_FILE = r"\.(?:jpe?g|jfif|png|bmp|gif|tiff?|webp)\b"
IMAGE_LOAD = re.compile(
    r"(?:!V )?IMGLOAD (?P<anchor>\S+) (?P<image>.+?)(?P<numbers>(?: -?\d+(?:\.\d*)?){0,4})", re.I
)
VARIABLE = re.compile(r"(?:!V )?TRIAL_VAR (?P<name>\S+) (?P<value>.+)", re.I)
RESULT = "TRIAL_RESULT"
BRIEF_MS = 100  # messages this close together tell of one event


@dataclass(frozen=True)
class Load:
    """An IMGLOAD message, which says what was drawn, and where."""

    time: float
    image: str
    place: StatedPlace


@dataclass(frozen=True)
class LoggedTrial:
    """A trial as the experiment marked it. It may show several images, or none.

    Attributes:
        name: What follows TRIALID. Empty where there is no such message.
        recordings: When the tracker began and stopped recording within the trial.
    """

    name: str
    messages: list[Message]
    recordings: list[tuple[float, float]]

    @property
    def begin(self) -> float:
        return self.recordings[0][0]

    @property
    def end(self) -> float:
        return self.recordings[-1][1]

    def loads(self) -> list[Load]:
        """The images that were drawn, in the order of time."""
        loads = filter(None, map(_as_load, self.messages))
        return sorted(loads, key=lambda load: load.time)

    def variables(self) -> list[tuple[str, str]]:
        """The name and the value of each TRIAL_VAR message."""
        matches = (VARIABLE.fullmatch(message.text) for message in self.messages)
        return [(match["name"], match["value"]) for match in matches if match]

    def times_of(self, *beginnings: str) -> list[float]:
        """When each message came that begins in one of these ways."""
        return sorted(message.time for message in self.messages if message.is_any(*beginnings))


def split_trials(log: Log) -> list[LoggedTrial]:
    """A trial runs from TRIALID to TRIAL_RESULT. Without TRIALID, it begins with a recording.

    The first item is always what came before any trial.
    """
    messages = log.messages
    firsts = _first_messages(messages)
    times = [-math.inf, *(_beginning(messages, first) for first in firsts), math.inf]
    spans = zip(pairwise([0, *firsts, len(messages)]), pairwise(times), strict=True)
    trials = []
    for (first, last), (begin, end) in spans:
        own = messages[first:last]
        end = min([end, *(message.time for message in own if message.is_any(RESULT))])
        ids = [message.text for message in own if message.is_any("TRIALID")]
        name = ids[0].partition(" ")[2] if ids else ""
        trials.append(LoggedTrial(name, own, _recordings_within(log, begin, end)))
    for names_an_image in (_as_load, is_image_variable):
        trials = _moved_on_if_sent_ahead(trials, names_an_image)
    return trials


def _first_messages(messages: list[Message]) -> list[int]:
    """Where each trial begins: at TRIALID, or at a START before it that serves this trial alone."""
    marks = [
        (at, kind)
        for at, message in enumerate(messages)
        for kind in (START, END, "TRIALID", RESULT)
        if message.is_any(kind)
    ]
    kinds = [kind for _, kind in marks]
    if "TRIALID" not in kinds:
        starts = [at for at, kind in marks if kind == START]
        next_results = [at + 1 for (at, a), (_, b) in pairwise(marks) if a == b == RESULT]
        return sorted({*starts, *next_results})
    firsts: list[int] = []
    for position, (at, kind) in enumerate(marks):
        if kind != "TRIALID":
            continue
        follows_start = position > 0 and kinds[position - 1] == START
        start_serves_earlier_trial = position > 1 and kinds[position - 2] == "TRIALID"
        later = (kind for kind in kinds[position + 1 :] if kind in (END, START, "TRIALID"))
        is_alone = next(later, END) != "TRIALID"
        takes_start = follows_start and is_alone and not start_serves_earlier_trial
        firsts.append(marks[position - 1][0] if takes_start else at)
    return firsts


def _beginning(messages: list[Message], first: int) -> float:
    """A trial that has no mark of its own begins as the one before it ends."""
    return messages[first if messages[first].is_any(START, "TRIALID") else first - 1].time


def _recordings_within(log: Log, begin: float, end: float) -> list[tuple[float, float]]:
    """Leaves out the sliver of a neighbour's recording that a trial may overlap."""
    clipped = [(max(start, begin), min(stop, end)) for start, stop in log.recordings]
    overlapping = [(start, stop) for start, stop in clipped if stop > start]
    return [(start, stop) for start, stop in overlapping if stop - start > BRIEF_MS] or overlapping


def _moved_on_if_sent_ahead(
    trials: list[LoggedTrial], names_an_image: Callable[[Message], object]
) -> list[LoggedTrial]:
    """Some experiments name each image just before its trial begins.

    That shows as a name before the first trial, and none in the last.
    """
    naming = [list(filter(names_an_image, trial.messages))[-1:] for trial in trials]
    if not naming[0] or naming[-1]:
        return trials
    return [
        replace(trial, messages=[*gained, *(kept for kept in trial.messages if kept not in lost)])
        for trial, lost, gained in zip(trials, naming, [[], *naming], strict=False)
    ]


def is_image_variable(message: Message) -> bool:
    """Whether it is a TRIAL_VAR whose value is an image file."""
    return bool(VARIABLE.fullmatch(message.text) and re.search(IMAGE_FILE, message.text, re.I))


def _as_load(message: Message) -> Load | None:
    """`IMGLOAD FILL image`, or `IMGLOAD CENTER image x y [width height]`, or with `TOP_LEFT`."""
    if not (match := IMAGE_LOAD.fullmatch(message.text)):
        return None
    anchor, numbers = match["anchor"].upper(), [float(word) for word in match["numbers"].split()]
    point = (numbers[0], numbers[1]) if len(numbers) >= 2 else None
    place = StatedPlace(
        shown=(numbers[2], numbers[3]) if len(numbers) == 4 and min(numbers[2:]) > 0 else None,
        centre=point if anchor == "CENTER" else None,
        corner=point if anchor == "TOP_LEFT" else None,
        fills_screen=anchor == "FILL",
    )
    return Load(message.time, match["image"].strip("\"'"), place)
