import numpy as np
import pytest

from crohnlab.data.classes import CROHN_CLASSES
from crohnlab.exam.card import ModelCard
from crohnlab.exam.folder import ExamFolder, StoredFrame
from crohnlab.exam.record import ExamRecord
from crohnlab.files.images import encode_image

CLASSES = list(CROHN_CLASSES)


@pytest.fixture
def screen(cli, exported, tmp_path):
    def run(source, *options, status=0):
        words = ["screen", source, "--model", exported, "--out", tmp_path / "out", *options]
        return cli.error(*words) if status == 2 else cli(*words, status=status)

    return run


@pytest.fixture
def scored(tmp_path):
    """Makes an exam whose model gave chosen answers: {frame: (class, lesion score)}."""

    def make(name, count, calls, lost=(), **record):
        exam, rng = ExamFolder(tmp_path / name), np.random.default_rng(0)
        card = ModelCard(
            CLASSES, "N", 32, [0, 0, 1, 1], "threshold", 0.5, "made", [1], "", False, True
        )
        jpeg, frames = encode_image(np.full((16, 16, 3), 120, np.uint8), "JPEG"), []
        for number in sorted(set(range(count)) - set(lost)):
            label, score = calls.get(number, ("E", 0.01))
            scores = np.zeros(len(CLASSES), "<f4")
            scores[[0, CLASSES.index(label)]] = 1 - score, score
            embedding = rng.normal(size=64).astype("<f2").tobytes()
            frames.append(
                StoredFrame(number, number / 5, None, jpeg, bytes(3), scores.tobytes(), embedding)
            )
        exam.create_database()
        exam.add(frames)
        state = "incomplete" if record.get("problems") else "complete"
        exam.write_record(ExamRecord(state, name, False, "model", card, len(frames), **record))
        return exam

    return make
