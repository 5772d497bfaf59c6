import shutil

import numpy as np
import pandas as pd
import pytest

from crohnlab.gaze import Question, analyse, rank_readers, read_study, score_folders
from crohnlab.gaze.report.page import headline_blocks

SPOTS = {"expert": (8, 16), "novice": (24, 16), "nobody": (1, 1)}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Each group looks at a spot of its own, and each folder of maps marks one spot."""
    folder, rng = tmp_path_factory.mktemp("planted"), np.random.default_rng(0)
    observers = pd.DataFrame({"observer": range(8), "group": ["expert", "novice"] * 4})
    images = pd.DataFrame({"image": range(8), "label": ["AU", "N"] * 4, "width": 32, "height": 32})
    rows = [
        (observer, image, *rng.normal(SPOTS[group], 2))
        for observer, group in observers.to_numpy()
        for image in range(8)
        for _ in range(3)
    ]
    pd.DataFrame(rows, columns=["observer", "image", "x", "y"]).to_csv(folder / "fixations.csv")
    observers.assign(age=40).to_csv(folder / "observers.csv", index=False)
    images.to_csv(folder / "images.csv", index=False)
    (folder / "study.yaml").write_text("pixels_per_degree: 2")
    y, x = np.indices((32, 32))
    for name, spot in SPOTS.items():
        (folder / name).mkdir()
        for image in range(8):
            bump = np.exp(-((x - spot[0]) ** 2 + (y - spot[1]) ** 2) / 18)
            np.save(folder / name / f"{image}.npy", bump + rng.random((32, 32)) / 4)
    return folder


def headline(folder, maps, **question):
    analysis = analyse(read_study(folder), [folder / maps], Question(**question))
    *paragraphs, _, notes = headline_blocks(analysis)
    return paragraphs[0], " ".join([*paragraphs[1:], *notes.lines])


def test_it_opens_with_the_group_that_the_maps_are_closer_to(planted):
    opening, rest = headline(planted, "expert")
    assert opening == (
        "The expert maps are closer to the gaze of the expert group than to that of the novice "
        "group."
    )
    assert "(expert minus novice)" in rest
    assert "AU (aphthoid ulceration)" in rest
    assert "Columns of observers.csv that are not read: age." in rest
    assert "never sees the image" not in rest


def test_the_direction_follows_the_data_whatever_the_primary_contrast(planted):
    opening, _ = headline(planted, "novice", contrast="interaction")
    assert "closer to the gaze of the novice group than to that of the expert group, and" in opening


def test_it_says_when_neither_group_is_closer_and_the_centre_wins(planted):
    opening, rest = headline(planted, "nobody")
    assert "not clearly closer to the gaze of either group" in opening
    assert "never sees the image, matches the gaze better than the maps of nobody" in rest


def test_a_networks_answers_follow_its_runs_rule(learned, tmp_path):
    study, accuracies = read_study(learned / "study/gaze"), {}
    for threshold in ("0.5", "1.0e-30"):
        config = shutil.copytree(learned / "run", tmp_path / threshold) / "config.yaml"
        config.write_text(config.read_text().replace("threshold: 0.5", f"threshold: {threshold}"))
        standings = rank_readers(score_folders(study, [config.parent], ["nss"]))
        (accuracies[threshold],) = (row.accuracy for row in standings if row.kind == "network")
    assert accuracies["0.5"] > 0.6
    assert accuracies["1.0e-30"] == 0.5  # it flags everything, and half the stimuli are lesions
