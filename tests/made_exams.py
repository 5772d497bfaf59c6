"""Small synthetic exams made by hand, with scores that no network had to work out."""

import numpy as np

from crohnlab.data.classes import CROHN_CLASSES
from crohnlab.exam.folder import EMBEDDING_TYPE, PROBABILITY_TYPE, ExamFolder, StoredFrame
from crohnlab.exam.pictures import mean_colour
from crohnlab.exam.record import ExamRecord
from crohnlab.files.digests import digest
from crohnlab.files.images import encode_image

CARD = {
    **{"classes": list(CROHN_CLASSES), "negative": "N", "size": 32, "field_box": [0, 0, 1, 1]},
    **{"rule": "threshold", "threshold": 0.5, "network": "by hand", "folds": [1], "weights": "0"},
    **{"int8": False, "synthetic": True},
}
# The first frame, the last, the class and the score of each finding, highest first.
FINDINGS = [(20, 24, "AU", 0.99), (50, 52, "E", 0.9), (80, 80, "S", 0.8)]
SIDE = 48


def make_exam(path, frames=100, findings=FINDINGS, missing=(), image_names=None):
    """An exam at 2 frames a second. With `findings=None` it has no model."""
    rng, exam, stored = np.random.default_rng(0), ExamFolder(path), []
    activation = encode_image(np.diag([0, 255, 90, 0]).astype(np.uint8))
    for frame in sorted({*range(frames)} - {*missing}):
        pixels = rng.integers(40, 200, (SIDE, SIDE, 3), np.uint8)
        model = ()
        if findings is not None:
            calls = [call for first, last, *call in findings if first <= frame <= last]
            label, score = calls[0] if calls else ("E", 0.02)
            shares = np.zeros(len(CROHN_CLASSES), PROBABILITY_TYPE)
            shares[[0, CROHN_CLASSES.index(label)]] = 1 - score, score
            embedding = rng.normal(size=32).astype(EMBEDDING_TYPE)
            model = (shares.tobytes(), embedding.tobytes(), activation)
        name = image_names and image_names.format(frame)
        jpeg, colour = encode_image(pixels, "JPEG"), mean_colour(pixels)
        stored.append(StoredFrame(frame, None if name else frame / 2, name, jpeg, colour, *model))
    exam.create_database()
    exam.add(stored)
    scored = {"model": "0", "card": CARD} if findings is not None else {}
    exam.write_record(
        ExamRecord("complete", digest([path.name]), True, frames=len(stored), **scored)
    )
    return exam
