"""Every random choice of training derives from where it happens, so a resumed run repeats it."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    WEIGHTS = 1
    ORDER = 2
    AUGMENTATION = 3
    STEP = 4
    LABELS = 5
    MASKS = 6


def derive_seed(stream: Stream, *position: int) -> int:
    return int(np.random.SeedSequence([stream, *map(int, position)]).generate_state(1)[0])
