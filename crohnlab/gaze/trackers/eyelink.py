"""EyeLink's ASC files, as edf2asc writes them."""

import io
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np

from crohnlab.errors import UserError
from crohnlab.files.sheets import read_text
from crohnlab.gaze.geometry import Size
from crohnlab.gaze.trackers.trial import Trial

IMAGE_NAME = re.compile(
    r"(?:IMGLOAD \S+|TRIAL_VAR \S+) (.+?\.(?:jpe?g|png|bmp|tiff?|webp))\b", re.IGNORECASE
)
ONSET_MESSAGES = ("SYNCTIME", "DISPLAY ON", "DISPLAY_ON", "image_on")


@dataclass
class _Recording:
    """From one TRIALID to the next; or, in a file with none, from one START to the next."""

    name: str = ""
    image: str = ""
    start: float = np.nan
    onset: float = np.nan
    loaded: float = np.nan
    eyes: int = 1
    fixations: dict[str, list[list[float]]] = field(default_factory=lambda: defaultdict(list))
    samples: list[list[float]] = field(default_factory=list)


def _number(text: str) -> float:
    return np.nan if text == "." else float(text)


def read_eyelink(path: Path) -> list[Trial]:
    recordings, screen = [_Recording()], None
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), start=1):
        try:
            screen = _read_line(line.split(), recordings) or screen
        except (ValueError, IndexError) as error:
            raise UserError(
                f"{path}, line {number} is cut short or damaged: '{line.strip()[:60]}'. "
                "Convert the EDF file again."
            ) from error
    started = [one for one in recordings if not np.isnan(one.start)]
    if not started:
        raise UserError(f"{path} has no recording (no START line). Convert it again with events.")
    has_events = any(one.fixations for one in started)
    return [
        Trial(
            path.stem,
            one.image or one.name or f"trial{index}",
            np.fmax(one.start, one.loaded) if np.isnan(one.onset) else one.onset,
            _best_eye(one) if has_events else None,
            np.array(one.samples).reshape(-1, 3),
            screen,
        )
        for index, one in enumerate(started, start=1)
    ]


def _read_line(words: list[str], recordings: list[_Recording]) -> Size | None:
    """Add the line to the last recording, or begin another. Gives the screen if the line has it."""
    current, kind = recordings[-1], words[0] if words else ""
    if kind == "START":
        if not np.isnan(current.start) and not current.name:
            recordings.append(current := _Recording())
        current.start = np.fmin(current.start, float(words[1]))
        current.eyes = len({"LEFT", "RIGHT"} & set(words))
    elif kind == "EFIX":
        current.fixations[words[1]].append([_number(words[at]) for at in (2, 4, 5, 6)])
    elif kind[:1].isdigit() and not np.isnan(current.start) and len(words) > 3 * current.eyes:
        eyes = [
            (_number(words[1 + 3 * eye]), _number(words[2 + 3 * eye]))
            for eye in range(current.eyes)
        ]
        seen = next((eye for eye in eyes if eye[0] == eye[0]), eyes[0])
        current.samples.append([float(kind), *seen])
    elif kind == "MSG" and len(words) > 2:
        return _read_message(float(words[1]), words[2:], recordings)
    return None


def _read_message(time: float, words: list[str], recordings: list[_Recording]) -> Size | None:
    if re.fullmatch(r"-?\d+", words[0]) and len(words) > 1:  # how long after its event it was sent
        time, words = time - int(words[0]), words[1:]
    current, text = recordings[-1], " ".join(words)
    if words[0] in ("GAZE_COORDS", "DISPLAY_COORDS"):
        # The last pixel is written as 1919 or as 1920, and screens have even sizes.
        width, height = (2 * np.ceil(float(word) / 2) for word in words[-2:])
        return width, height
    if words[0] == "TRIALID":
        if current.name:
            recordings.append(current := _Recording())
        current.name = " ".join(words[1:]) or f"trial{len(recordings)}"
    elif found := IMAGE_NAME.search(text):
        current.image = PureWindowsPath(found[1]).name
        current.loaded = time if "IMGLOAD" in text else current.loaded
    elif text.startswith(ONSET_MESSAGES):
        current.onset = np.fmin(current.onset, time)
    return None


def _best_eye(recording: _Recording) -> np.ndarray:
    """A binocular file lists each fixation once per eye, so keep the eye tracked for longer."""
    eyes = [np.array(rows) for _, rows in sorted(recording.fixations.items())]
    return max(
        eyes, key=lambda rows: rows[np.isfinite(rows[:, 2]), 1].sum(), default=np.empty((0, 4))
    )
