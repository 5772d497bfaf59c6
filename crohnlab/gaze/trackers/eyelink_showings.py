"""Which image was on the screen at each moment of an EyeLink trial."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from crohnlab.errors import UserError, listed
from crohnlab.gaze.trackers.eyelink_trials import BRIEF_MS, IMAGE_FILE, Load, LoggedTrial
from crohnlab.gaze.trackers.recording import ONSET_SLACK_MS, ReadOptions, StatedPlace

ONSETS = ("SYNCTIME", "DISPLAY ON", "DISPLAY_ON", "image_on", "stim_on", "stimulus_on")
OFFSETS = (
    *("CLEAR ", "blank_screen"),
    *("DISPLAY OFF", "DISPLAY_OFF", "image_off", "stim_off", "stimulus_off"),
)
SHORTEST_VIEWING_MS = 250  # an IMGLOAD this near the end of a trial tells of a viewing that is over
FIXATIONS_ON_A_CROSS = 2  # as many as may come before an image without raising a doubt


@dataclass(frozen=True)
class Showing:
    """One image, and when it was on the screen."""

    image: str
    place: StatedPlace
    onset: float
    offset: float


@dataclass
class ShowingFinder:
    """Reads the trials of one log, and gathers what it had to assume in `notes`.

    Attributes:
        fixation_starts: When each fixation of one eye began.
    """

    path: Path
    options: ReadOptions
    fixation_starts: np.ndarray
    notes: list[str] = field(default_factory=list)

    def showings(self, trial: LoggedTrial, fallback_name: str) -> list[Showing]:
        """The trial's showings. If no message names an image, it is called `fallback_name`."""
        onsets = trial.times_of(*([self.options.onset] if self.options.onset else ONSETS))
        if self.options.onset and not onsets:
            self.notes.append(f"Trials with no message '{self.options.onset}' are left out.")
            return []
        screens = self._screens(trial, onsets)
        if len(screens) > 1:
            times = [loads[0].time for loads in screens]
            starts = _onsets_of_several(trial, times, onsets)
        elif screens:
            starts = [self._onset_of_one(trial, screens[0][0].time, onsets)]
        elif image := self._image_in_variables(trial) or fallback_name:
            screens = [[Load(trial.begin, image, StatedPlace())]]
            starts = [onsets[0] if onsets else None]
        else:
            self.notes.append("Trials that name no image are left out.")
            return []
        showings = []
        for loads, start, following in zip(screens, starts, [*starts[1:], None], strict=True):
            onset = trial.begin if start is None else max(start, trial.begin)
            offset = self._offset(trial, onset, loads[0].time, following, start is not None)
            showings += [Showing(load.image, load.place, onset, offset) for load in loads]
        return showings

    def _screens(self, trial: LoggedTrial, onsets: list[float]) -> list[list[Load]]:
        """What was drawn, with the images that were drawn together in one list."""
        screens: list[list[Load]] = []
        for load in self._telling_loads(trial, onsets):
            if not screens or self._is_new_screen(trial, load, screens[-1]):
                screens.append([load])
            elif load.image not in [drawn.image for drawn in screens[-1]]:
                screens[-1].append(load)
        return [self._stimuli_among(trial, loads) for loads in screens]

    def _telling_loads(self, trial: LoggedTrial, onsets: list[float]) -> list[Load]:
        """The IMGLOAD messages, put right where they misname or mistime the stimulus."""
        loads = trial.loads()
        is_stimulus = [self._is_stimulus(load.image) for load in loads]
        if loads and not any(is_stimulus) and (image := self._image_in_variables(trial)):
            # Experiment Builder loads pictures of the whole screen, under names of its own.
            if len(loads) > 1 and not onsets:
                raise self._unknown_onset(trial, "several screens were drawn")
            return [Load(loads[0].time, image, StatedPlace())] if len(loads) == 1 else []
        if len(loads) < 2 or not (is_stimulus[-1] and self._is_late(trial, loads[-1].time)):
            return loads
        pairs = list(zip(onsets, loads, strict=False))
        if len(onsets) == len(loads) and all(at + BRIEF_MS < load.time for at, load in pairs):
            return [replace(load, time=at) for at, load in pairs]  # each named after its viewing
        if any(is_stimulus[:-1]):
            if loads[-1].image != loads[-2].image:
                self.notes.append("Some trials draw a last image as they end, which has no gaze.")
            return loads
        if not onsets:
            raise self._unknown_onset(trial, "its image is named only at the end")
        return loads[-1:]

    def _is_stimulus(self, image: str) -> bool:
        is_screenshot = re.search(r"runtime[\\/]images", image)
        is_named_elsewhere = "image" in self.options.columns
        return not (is_screenshot or is_named_elsewhere) and self.options.is_stimulus(image)

    def _is_new_screen(self, trial: LoggedTrial, load: Load, screen: list[Load]) -> bool:
        drawn = screen[0].time
        if load.time - drawn <= BRIEF_MS:
            return False
        was_cleared = any(drawn + BRIEF_MS < time <= load.time for time in self._offsets(trial))
        is_redrawn = (load.image, load.place) in [(old.image, old.place) for old in screen]
        return not is_redrawn or (was_cleared and not self._is_late(trial, load.time))

    def _stimuli_among(self, trial: LoggedTrial, loads: list[Load]) -> list[Load]:
        stimuli = [load for load in loads if self._is_stimulus(load.image)] or loads[-1:]
        if len({replace(load.place, shown=None) for load in stimuli}) < len(stimuli):
            raise UserError(
                f"{self._where(trial)} draws {listed(load.image for load in stimuli)} at one time "
                "and place, so the gaze could belong to either. Give --stimuli a folder with "
                "only the images to score, or name the trial's image with --column image=VARIABLE."
            )
        if len(stimuli) > 1:
            self.notes.append(
                "Some trials show several images at once. A fixation on one counts as outside "
                "the others."
            )
        if hidden := [load.image for load in loads if load not in stimuli]:
            self.notes.append(f"Drawn together with another image, and left out: {listed(hidden)}.")
        return stimuli

    def _image_in_variables(self, trial: LoggedTrial) -> str | None:
        if chosen := self.options.columns.get("image"):
            images = {value: name for name, value in trial.variables() if name == chosen}
        else:
            files = [(re.match(f".+?{IMAGE_FILE}", v, re.I), name) for name, v in trial.variables()]
            images = {file[0]: name for file, name in files if file}
        stimuli = [image for image in images if self.options.is_stimulus(image)]
        if len(stimuli) > 1:
            variables = list(dict.fromkeys(images[image] for image in stimuli))
            remedy = f"Say which was viewed, as in --column image={variables[0]}."
            if len(variables) == 1:
                remedy = "Mark each showing with a TRIALID or an IMGLOAD message."
            raise UserError(
                f"{self._where(trial)} names {listed(stimuli)} in TRIAL_VAR {listed(variables)}. "
                f"{remedy}"
            )
        return next(iter(stimuli or images), None)

    def _onset_of_one(self, trial: LoggedTrial, loaded: float, onsets: list[float]) -> float | None:
        """When a trial's only image appeared. None if no message says."""
        if self.options.onset:
            return onsets[0]
        if together := [time for time in onsets if abs(time - loaded) <= BRIEF_MS]:
            return together[0]
        if onsets and onsets[-1] > loaded:
            return next(time for time in onsets if time > loaded)
        if self._is_late(trial, loaded):
            if not onsets:
                self.notes.append(
                    "IMGLOAD comes after the viewing, so the image is taken to have been on the "
                    "screen from the start of its trial. If it came later, add --onset MESSAGE."
                )
            return onsets[0] if onsets else None
        earlier = self._fixations_begun(onsets[0] if onsets else trial.begin, loaded)
        later = self._fixations_begun(loaded, trial.end)
        if earlier > (0 if onsets else max(FIXATIONS_ON_A_CROSS, later)):
            marker = (
                next(m.text for m in trial.messages if m.is_any(*ONSETS)) if onsets else "START"
            )
            raise UserError(
                f"{self._where(trial)} has {earlier:,} fixations between {marker} and IMGLOAD, and "
                f"{later:,} after it. Say when the image appeared, with --onset '{marker}' or "
                "--onset IMGLOAD."
            )
        return onsets[0] if onsets else loaded

    def _is_late(self, trial: LoggedTrial, loaded: float) -> bool:
        """Whether an IMGLOAD was sent after the viewing that it tells of."""
        before, after = loaded - trial.begin, trial.end - loaded
        is_unwatched = len(self.fixation_starts) and not self._fixations_begun(loaded, trial.end)
        return before > after and bool(after < SHORTEST_VIEWING_MS or is_unwatched)

    def _offset(
        self,
        trial: LoggedTrial,
        onset: float,
        loaded: float,
        next_onset: float | None,
        is_onset_marked: bool,
    ) -> float:
        # The screen is often cleared just before it is drawn, and that ends nothing.
        is_drawn_later = not (self._is_late(trial, loaded) or self._fixations_begun(onset, loaded))
        drawn = max(onset, loaded) if is_drawn_later else onset
        ends = [time for time in self._offsets(trial) if time > drawn + ONSET_SLACK_MS]
        if is_onset_marked and onset > trial.begin:
            ends += [stop for start, stop in trial.recordings if start <= onset < stop]
        return min([*ends, trial.end, trial.end if next_onset is None else next_onset])

    def _offsets(self, trial: LoggedTrial) -> list[float]:
        return trial.times_of(*([self.options.offset] if self.options.offset else OFFSETS))

    def _fixations_begun(self, after: float, before: float) -> int:
        starts = self.fixation_starts
        return int(((starts > after + ONSET_SLACK_MS) & (starts < before)).sum())

    def _where(self, trial: LoggedTrial) -> str:
        return f"{self.path}: the trial {trial.name or f'at {trial.begin:.0f} ms'}"

    def _unknown_onset(self, trial: LoggedTrial, cause: str) -> UserError:
        return UserError(
            f"{self._where(trial)} does not say when its image appeared: {cause}. Name the "
            "message that marks it with --onset MESSAGE, or use --onset START."
        )


def _onsets_of_several(
    trial: LoggedTrial, loaded: list[float], onsets: list[float]
) -> list[float | None]:
    """Each screen appears at the first onset message after its IMGLOAD, or else at that."""
    limits = [time - BRIEF_MS for time in loaded[1:]] + [trial.end]
    return [
        next((onset for onset in onsets if time - BRIEF_MS <= onset < limit), time)
        for time, limit in zip(loaded, limits, strict=True)
    ]
