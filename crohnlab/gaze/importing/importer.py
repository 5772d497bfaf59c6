"""Reads the trackers' files, and turns each showing into fixations in its image's own pixels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from crohnlab.errors import UserError, listed
from crohnlab.files.images import collect_images, image_size
from crohnlab.files.sheets import TableSource
from crohnlab.gaze.geometry import Display, Size
from crohnlab.gaze.importing import placing
from crohnlab.gaze.importing.files import (
    TrackerFile,
    check_not_renamed_twins,
    check_one_file_each,
    tracker_files,
)
from crohnlab.gaze.importing.image_names import as_stimuli, without_folders
from crohnlab.gaze.importing.settings import ImportSettings
from crohnlab.gaze.importing.study_files import ImportedStudy, check_destination, write_study
from crohnlab.gaze.importing.summary import ImportSummary, Quality
from crohnlab.gaze.names import NameMatcher
from crohnlab.gaze.trackers.recording import NO_IMAGE, ReadOptions, Trial

SAME_SCALE = 1.05


def import_study(
    sources: Sequence[TableSource], out: Path, settings: ImportSettings, overwrite: bool = False
) -> ImportSummary:
    """Write a gaze study in `out`. Nothing is written unless every file can be read.

    Importing into the same folder again keeps the groups, labels and settings filled in there.
    """
    check_destination(out, settings.stimuli, overwrite)
    importer = _Importer(settings)
    for file in tracker_files(sources, settings):
        importer.add(file)
    if not settings.observer_from:
        check_one_file_each(importer.images_by_unnamed_file)
    for observers in importer.alike_observers():
        check_not_renamed_twins([f for f in importer.images_by_file if f.observer in observers])
    summary = importer.summary()
    if not settings.allow_outside:
        _refuse_misplaced(summary)
    _require_fixations(importer, summary)
    summary.notes.extend(write_study(out, importer.study(), overwrite, sources))
    return summary


@dataclass
class _Importer:
    """Gathers the files' trials, and counts whatever it does not keep."""

    settings: ImportSettings
    fixations: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
    quality: dict[str, Quality] = field(default_factory=dict)
    degrees: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    not_stimuli: set[str] = field(default_factory=set)
    unread_columns: dict[str, None] = field(default_factory=dict)
    files_by_note: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    images_by_unnamed_file: dict[TrackerFile, set[str]] = field(default_factory=dict)
    images_by_file: dict[TrackerFile, set[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        folder = self.settings.stimuli
        self.stimuli = collect_images([folder]) if folder else {}
        self.matcher = NameMatcher(self.stimuli)
        self.sizes: dict[str, Size] = {}

    def add(self, file: TrackerFile) -> None:
        """Read one file, and keep each observer's first showing of each image."""
        recording = file.tracker.read(file.source, self._read_options())
        self.unread_columns |= dict.fromkeys(recording.unread_columns)
        for note in recording.notes:
            self._note(file, note)
        trials = self._not_in_a_twin(file, recording.trials)
        names = {trial.image for trial in recording.trials} - {NO_IMAGE}
        self.images_by_file[file] = names
        if not (named := {trial.observer for trial in recording.trials} - {""}):
            self.images_by_unnamed_file[file] = names
        elif self.settings.observer_from and len(named) > 1:
            raise UserError(f"{file.name} names its own observers. Leave out --observer-from.")
        images = (
            as_stimuli(names, self.matcher, file.name) if self.stimuli else without_folders(names)
        )
        self.not_stimuli |= names - images.keys()
        coordinates = placing.coordinates_of(recording, self.settings, file.name)
        for trial in trials:
            is_named = trial.observer and not self.settings.observer_from
            observer = trial.observer if is_named else file.observer
            self._add_trial(file, trial, observer, images.get(trial.image), coordinates)

    def _read_options(self) -> ReadOptions:
        settings = self.settings
        return ReadOptions(
            settings.columns,
            settings.onset,
            settings.offset,
            settings.ignore,
            settings.keep_repeats,
            settings.rows_are_fixations,
            lambda name: not self.stimuli or bool(self.matcher.candidates(name)),
        )

    def _note(self, file: TrackerFile, sentence: str) -> None:
        self.files_by_note[sentence][file.name] = None

    def _not_in_a_twin(self, file: TrackerFile, trials: list[Trial]) -> list[Trial]:
        """Without the trials that another export of the same recording has already given."""
        for twin, images in self.images_by_file.items():
            if twin.recording == file.recording and twin.preference < file.preference:
                self._note(
                    file,
                    f"Exports of the same recordings as the {file.tracker.twin_endings[0]} files, "
                    "and used only for images that those lack.",
                )
                return [trial for trial in trials if trial.image not in {*images, NO_IMAGE}]
        return trials

    def _add_trial(
        self, file: TrackerFile, trial: Trial, observer: str, image: str | None, coordinates: str
    ) -> None:
        quality = self.quality.setdefault(observer, Quality(observer))
        display = placing.display_of(trial, self.settings, file.name)
        size = display.screen if image is None else self._size(image, display)
        fixations = placing.fixations_on_screen(trial, display, size, coordinates, self.settings)
        has_position = np.isfinite(fixations[:, 2:]).all(axis=1)
        quality.no_position += int((~has_position).sum())
        quality.other_eye += trial.other_eye
        quality.repeated_rows += trial.repeated_rows
        fixations = fixations[has_position]
        if trial.image == NO_IMAGE:
            quality.no_image += len(fixations)
        elif image is None:
            quality.other_images += len(fixations)
        elif (observer, image) in self.fixations and not self.settings.keep_repeats:
            quality.repeated_trials += 1  # a second look is not a first impression
            quality.in_repeats += len(fixations)
        else:
            for note in placing.overruled(trial, self.settings):
                self._note(file, note)
            self._keep(trial, fixations, display, observer, image)

    def _keep(
        self, trial: Trial, fixations: np.ndarray, display: Display, observer: str, image: str
    ) -> None:
        """Add a showing's fixations, which are in the screen's pixels, to the study."""
        quality, size = self.quality[observer], self.sizes[image]
        earlier = self.fixations.get((observer, image))
        quality.repeated_trials += earlier is not None
        if not self.settings.keep_first:
            at_onset = placing.under_way_at(trial.onset, fixations)
            quality.at_onset += int(at_onset.sum())
            fixations = fixations[~at_onset]
        points = display.to_image(fixations[:, 2:], size).round(2)
        inside = ((points >= 0) & (points < size)).all(axis=1)
        kept = np.column_stack([points, fixations[:, 1].round(1)])[inside]
        self.fixations[observer, image] = kept if earlier is None else np.vstack([earlier, kept])
        self.degrees[image].append(
            self.settings.degree_on(display.screen) / display.scale(size).mean()
        )
        quality.trials += 1
        quality.empty_trials += not len(kept)
        quality.samples += len(trial.samples)
        quality.lost_samples += int(np.isnan(trial.samples).any(axis=1).sum())
        quality.fixations += len(kept)
        quality.outside += int((~inside).sum())

    def _size(self, image: str, display: Display) -> Size:
        """The stimulus's own size. With no stimuli, it is the size at which it was first shown."""
        if image not in self.sizes:
            width, height = display.shown or display.screen
            as_shown = (round(width), round(height))
            self.sizes[image] = image_size(self.stimuli[image]) if self.stimuli else as_shown
        return self.sizes[image]

    def study(self) -> ImportedStudy:
        """What is to be written."""
        degrees = {image: float(np.median(values)) for image, values in self.degrees.items()}
        stimuli = {image: self.stimuli[image] for image in degrees if self.stimuli}
        return ImportedStudy(self.fixations, self.sizes, degrees, stimuli, [*self.quality.values()])

    def summary(self) -> ImportSummary:
        """What was read and what was left out."""
        notes = [f"{listed(files, 3)}: {note}" for note, files in self.files_by_note.items()]
        uneven = [name for name, seen in self.degrees.items() if max(seen) > SAME_SCALE * min(seen)]
        if uneven:
            notes.append(
                "These images were shown at several sizes, and their blur takes the median: "
                f"{listed(uneven)}."
            )
        notes += [
            f"{listed(observers)} have exactly the same fixations. If they are copies of one "
            "recording, import again with only one of them."
            for observers in self.alike_observers()
        ]
        return ImportSummary(
            list(self.quality.values()),
            len(self.degrees),
            sorted(self.not_stimuli),
            [name for name in self.stimuli if name not in self.degrees],
            list(self.unread_columns),
            notes,
        )

    def alike_observers(self) -> list[list[str]]:
        """The sets of observers who have exactly the same fixations."""
        gaze_by_observer = defaultdict(set)
        for (observer, image), rows in self.fixations.items():
            if len(rows):
                gaze_by_observer[observer].add((image, rows[:, :2].tobytes()))
        observers_by_gaze = defaultdict(list)
        for observer, gaze in gaze_by_observer.items():
            observers_by_gaze[frozenset(gaze)].append(observer)
        return [observers for observers in observers_by_gaze.values() if len(observers) > 1]


def _refuse_misplaced(summary: ImportSummary) -> None:
    """If the images were not where the import put them, the fixations inside are wrong too."""
    counts = [
        f"{row.observer}, {row.outside:,} of {row.outside + row.fixations:,}"
        for row in summary.observers
        if row.seems_misplaced
    ]
    if counts:
        raise UserError(
            f"Over a quarter of the fixations fall outside their image ({'; '.join(counts[:3])}), "
            "so the rest may be misplaced too. If the images were scaled, add --shown WxH or "
            "--placement fit. If x and y count from the image's corner or from the screen's "
            "centre, add --coordinates image-pixels or centre-pixels. Check --screen too. If the "
            "observers did look away that often, add --allow-outside."
        )


def _require_fixations(importer: _Importer, summary: ImportSummary) -> None:
    if not summary.images and summary.not_stimuli:
        raise UserError(
            f"No trial names an image in {importer.settings.stimuli}. The files name "
            f"{listed(summary.not_stimuli)}; the folder has {listed(importer.stimuli, 3)}. "
            "Rename the images, or use --column image=NAME."
        )
    if not summary.total("fixations"):
        causes = [f"Left out: {summary.losses()}." if summary.losses() else "The trials have none."]
        if lost := summary.total("lost_samples"):
            causes.append(f"Tracking was lost in {lost:,} of {summary.total('samples'):,} samples.")
        files = listed((file.name for file in importer.images_by_file), 3)
        raise UserError(" ".join([f"{files}: no fixation is left.", *causes, *summary.notes]))
