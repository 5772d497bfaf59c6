"""What a gaze study's scores leave out, in counts and in words."""

from dataclasses import dataclass

import numpy as np

from crohnlab.gaze.scores import PEERS, Scores, source_title


@dataclass(frozen=True)
class MapCounts:
    """One source's maps over all its folds, and those that have no score."""

    maps: int
    constant_maps: int
    images_without_map: int
    trained_on: int


@dataclass(frozen=True)
class Account:
    """Everything that is not in the means. `sentences` says what each count is."""

    trials: int
    missing_trials: int
    points_outside: int
    points_lost: int
    trials_without_peers: int
    sources: dict[str, MapCounts]
    unlabelled_images: int
    notes: list[str]

    def sentences(self) -> list[str]:
        """A sentence for each count that is not zero, and then the notes."""
        counts = {
            "Trials that are missing, or have no fixation inside the image": self.missing_trials,
            "Points that were dropped for lying outside their image": self.points_outside,
            "Points that were dropped for having no position": self.points_lost,
            "Trials with no peers score, because nobody else in the observer's group saw the "
            "image, as in a group of one": self.trials_without_peers,
            "Images with no label, or with a tied vote": self.unlabelled_images,
        }
        for source, own in self.sources.items():
            name = source_title(source)
            counts |= {
                f"Constant maps of {name}, with no score (out of {own.maps:,})": own.constant_maps,
                f"Images with no map of {name}": own.images_without_map,
                f"Maps of {name} left out because their fold trained on the image": own.trained_on,
            }
        return [*(f"{what}: {number:,}." for what, number in counts.items() if number), *self.notes]


def account_for(scores: Scores) -> Account:
    """Count what the scores leave out."""
    study, viewed = scores.study, set(scores.trials["image"])
    sources = {}
    for source, positions in scores.sources.items():
        folds = [scores.series[position] for position in positions]
        sources[source] = MapCounts(
            *scores.count_maps(positions),
            images_without_map=len(viewed.difference(*(fold.loaders for fold in folds))),
            trained_on=sum(fold.trained_on for fold in folds),
        )
    about_maps = dict.fromkeys(note for series in scores.series for note in series.notes)
    return Account(
        trials=len(scores.trials),
        missing_trials=len(study.observers) * len(study.images) - len(scores.trials),
        points_outside=study.outside,
        points_lost=study.lost,
        trials_without_peers=int(np.isnan(scores.of(PEERS, "nss")).sum()),
        sources=sources,
        unlabelled_images=int((scores.labels == "").sum()),
        notes=[*study.notes, *about_maps],
    )
