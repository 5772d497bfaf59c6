"""The lines of an EyeLink ASC file, as edf2asc writes them: messages, fixations and samples."""

import io
import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from crohnlab.errors import UserError
from crohnlab.files.sheets import read_text
from crohnlab.gaze.geometry import Point, Size

START, END = "START", "END"  # of a recording. They are kept among the messages.


@dataclass(frozen=True)
class Message:
    """A line that the experiment sent to the tracker, and when what it tells of happened."""

    time: float
    text: str

    def is_any(self, *beginnings: str) -> bool:
        """Whether it begins in one of these ways, in any case and with or without `!V`."""
        text = self.text.removeprefix("!V ").casefold()
        return any(
            self.text == beginning
            if beginning in (START, END)
            else text.startswith(beginning.removeprefix("!V ").casefold())
            for beginning in beginnings
        )


@dataclass
class Log:
    """A stretch of a file in which the tracker's clock runs forwards."""

    messages: list[Message] = field(default_factory=list)
    screen: Size | None = None
    origin: Point = (0, 0)  # the coordinates of the screen's top-left corner
    fixation_rows: dict[str, list[list[float]]] = field(default_factory=lambda: defaultdict(list))
    sample_rows: list[list[float]] = field(default_factory=list)
    eyes_recorded: int = 0  # 0 between recordings
    last_start: float = -math.inf

    @cached_property
    def fixations(self) -> list[np.ndarray]:
        """For each eye, rows of (start, duration, x, y)."""
        by_eye = sorted(self.fixation_rows.items())
        return [np.array(rows) - (0, 0, *self.origin) for _, rows in by_eye]

    @cached_property
    def samples(self) -> np.ndarray:
        """Rows of (time, x, y), in the order of time."""
        samples = np.array(self.sample_rows).reshape(-1, 3) - (0, *self.origin)
        return samples[np.argsort(samples[:, 0], kind="stable")]

    @cached_property
    def recordings(self) -> list[tuple[float, float]]:
        """When each recording began and ended. One with no END lasts as long as its data."""
        marks = [message for message in self.messages if message.is_any(START, END)]
        last_times = [message.time for message in self.messages] + [*self.samples[-1:, 0]]
        last_times += [rows[-1, 0] + np.nan_to_num(rows[-1, 1]) for rows in self.fixations]
        ends = [mark.time for mark in marks[1:]] + [max(last_times, default=0) + 1]
        return [
            (mark.time, end) for mark, end in zip(marks, ends, strict=False) if mark.text == START
        ]


def read_logs(path: Path) -> list[Log]:
    """Read a file. It gives several logs if files were joined, so that the clock starts again."""
    logs = [Log()]
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), start=1):
        words = line.split()
        if words[:2] in (["EVENTS", "HREF"], ["SAMPLES", "HREF"]):
            raise UserError(
                f"{path} holds positions relative to the head (HREF), and not on the screen. "
                "Convert the EDF file again with gaze positions."
            )
        try:
            if _turns_clock_back(words, logs[-1]):
                logs.append(Log(screen=logs[-1].screen, origin=logs[-1].origin))
            if words:
                _add_line(words, logs[-1])
        except (ValueError, IndexError) as error:
            raise UserError(
                f"{path}, line {number} is cut short or damaged: '{line.strip()[:60]}'. "
                "Convert the EDF file again."
            ) from error
    if not (logs := [log for log in logs if log.recordings]):
        raise UserError(f"{path} has no recording (no START line). Convert it again with events.")
    return logs


def _turns_clock_back(words: list[str], log: Log) -> bool:
    if words[:1] == [START]:
        return float(words[1]) <= log.last_start
    is_trial = words[:1] == ["MSG"] and words[2:3] == ["TRIALID"]
    return is_trial and not log.eyes_recorded and float(words[1]) < log.last_start


def _add_line(words: list[str], log: Log) -> None:
    kind = words[0]
    if kind[0].isdigit():
        if log.eyes_recorded and len(words) > 3 * log.eyes_recorded:
            log.sample_rows.append([float(kind), *_first_tracked_eye(words, log.eyes_recorded)])
    elif kind == "EFIX":
        log.fixation_rows[words[1]].append([_number(words[at]) for at in (2, 4, 5, 6)])
    elif kind == START:
        log.last_start = float(words[1])
        log.eyes_recorded = max(1, len({"LEFT", "RIGHT"} & set(words)))
        log.messages.append(Message(log.last_start, START))
    elif kind == END:
        log.eyes_recorded = 0
        log.messages.append(Message(float(words[1]), END))
    elif kind == "MSG" and len(words) > 2:
        _add_message(float(words[1]), words[2:], log)


def _add_message(time: float, words: list[str], log: Log) -> None:
    if re.fullmatch(r"-?\d+", words[0]) and len(words) > 1:  # how long after its event it was sent
        time, words = time - int(words[0]), words[1:]
    if words[0] in ("GAZE_COORDS", "DISPLAY_COORDS"):
        left, top, right, bottom = map(float, words[-4:])
        # The last pixel is written as 1919 or as 1920, and screens have even sizes.
        log.screen = (2 * math.ceil((right - left) / 2), 2 * math.ceil((bottom - top) / 2))
        log.origin = (left, top)
    else:
        text = " ".join(words)
        # An experiment's own "START" must not pass for the tracker's.
        log.messages.append(Message(time, text.lower() if text in (START, END) else text))


def _first_tracked_eye(words: list[str], eyes: int) -> tuple[float, float]:
    positions = [(_number(words[1 + 3 * eye]), _number(words[2 + 3 * eye])) for eye in range(eyes)]
    return next((point for point in positions if not math.isnan(point[0])), positions[0])


def _number(text: str) -> float:
    return math.nan if text == "." else float(text)
