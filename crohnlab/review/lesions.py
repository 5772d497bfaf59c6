"""From answers frame by frame to lesions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crohnlab.review.vocabulary import Vocabulary

NEIGHBOURS = 5  # frames this near each other show one lesion, unless an answer lies between them


@dataclass(frozen=True)
class Lesion:
    """Neighbouring frames with the same most severe class. `labels` ends with that class."""

    frames: list[int]
    labels: list[str]

    @property
    def label(self) -> str:
        """The most severe class."""
        return self.labels[-1]

    @property
    def middle(self) -> int:
        """The frame by which it is shown."""
        return self.frames[len(self.frames) // 2]


def lesions_of(answers: Mapping[int, Sequence[str]], vocabulary: Vocabulary) -> list[Lesion]:
    """The lesions in order, given each answered frame's labels from least to most severe."""
    stretches: list[list[int]] = []
    for frame in sorted(answers):
        before = stretches[-1][-1] if stretches else None
        is_near = before is not None and frame - before <= NEIGHBOURS
        if is_near and answers[stretches[-1][-1]][-1] == answers[frame][-1]:
            stretches[-1].append(frame)
        else:
            stretches.append([frame])
    return [
        Lesion(frames, vocabulary.in_order([*{label for n in frames for label in answers[n]}]))
        for frames in stretches
        if vocabulary.is_lesion(answers[frames[0]][-1])
    ]
