import numpy as np
import onnx
import pandas as pd
import pytest

from crohnlab.data.classes import CROHN_CLASSES
from crohnlab.exam.card import ModelCard
from crohnlab.exam.folder import ExamFolder, StoredFrame
from crohnlab.exam.model import ExportedModel, metadata
from crohnlab.exam.record import ExamRecord
from crohnlab.files.images import encode_image, load_image

CLASSES = list(CROHN_CLASSES)
CARD = ModelCard(CLASSES, "N", 32, [0, 0, 1, 1], "threshold", 0.5, "made", [1], "", False, True)
ALL_NORMAL = """
<ir_version: 10, opset_import: ["" : 20]>
all_normal (uint8[1, 32, 32, 3] frames) => (float[1, 7] probabilities, float[1, 3] embedding) {
    probabilities = Constant <value = float[1, 7] {1, 0, 0, 0, 0, 0, 0}> ()
    embedding = Constant <value = float[1, 3] {1, 0, 0}> ()
}
"""


@pytest.fixture(scope="session")
def untrained(tmp_path_factory):
    """An exported file that calls every frame normal, for tests of what is read and stored."""
    graph, path = onnx.parser.parse_model(ALL_NORMAL), tmp_path_factory.mktemp("m") / "model.onnx"
    onnx.helper.set_model_props(graph, metadata(CARD))
    onnx.save(graph, path)
    return path


@pytest.fixture
def model(exported):
    """What the fixture `screen` screens with. A test module may put another in its place."""
    return exported


@pytest.fixture(scope="session")
def held_out(learned, exported):
    """The run's test frames, each with the `score` that its own fold gives it in the export."""
    model, frames = ExportedModel(exported), pd.read_csv(learned / "run/predictions.csv")
    normal = [
        model(load_image(learned / "study" / row.image, 64))["fold_probabilities"][row.fold - 1, 0]
        for row in frames.itertuples()
    ]
    return frames.assign(score=1 - np.array(normal, float), lesion=frames["label"] != "N")


@pytest.fixture(scope="session")
def assert_achieves(held_out):
    """Checks an operating point, as JSON, against the export's own scores of held-out frames."""

    def check(point):
        flagged = {True: point["sensitivity"]["value"], False: 1 - point["specificity"]["value"]}
        for is_lesion, scores in held_out.groupby("lesion")["score"]:
            least, most = ((scores >= point["threshold"] + error).mean() for error in (1e-5, -1e-5))
            assert least - 1e-9 <= flagged[is_lesion] <= most + 1e-9

    return check


@pytest.fixture
def screen(cli, model, tmp_path):
    def run(source, *options, status=0):
        words = ["screen", source, "--model", model, "--out", tmp_path / "out", *options]
        return cli.error(*words) if status == 2 else cli(*words, status=status)

    return run


@pytest.fixture
def scored(tmp_path):
    """Makes an exam whose model gave chosen answers: {frame: (class, lesion score)}."""

    def make(name, count, calls, lost=(), **record):
        exam, rng = ExamFolder(tmp_path / name), np.random.default_rng(0)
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
        exam.write_record(ExamRecord(state, name, False, "model", CARD, len(frames), **record))
        return exam

    return make
