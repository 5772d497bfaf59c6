import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.metrics import roc_auc_score

from crohnlab.gaze.choices import DENSE_METRICS
from crohnlab.gaze.dense_metrics import DenseScorer
from crohnlab.gaze.viewing import Viewing
from crohnlab.stats.maps import centre_blob

SHAPE, EPS = (30, 40), 2.2204e-16


def plain_scores(saliency, points, elsewhere, padding):
    """Each definition written out at full size, in float64."""
    fixated = np.zeros(SHAPE, bool)
    fixated[points[:, 1].astype(int), points[:, 0].astype(int)] = True
    heat = gaussian_filter(fixated.astype(float), 2.5, mode=padding)
    q, p, centre = (one / one.sum() for one in (heat, saliency, centre_blob(SHAPE)))
    thresholds = np.sort(saliency[fixated])[::-1]
    hits, alarms = (
        [0, *((saliency[side] >= t).mean() for t in thresholds), 1] for side in (fixated, ~fixated)
    )
    shuffled = saliency[(elsewhere[:, 1] * 30).astype(int), (elsewhere[:, 0] * 40).astype(int)]
    return {
        "nss": ((saliency - saliency.mean()) / saliency.std())[fixated].mean(),
        "cc": np.corrcoef(saliency.ravel(), heat.ravel())[0, 1],
        "sim": np.minimum(p, q).sum(),
        "kl": (q * np.log(EPS + q / (p + EPS))).sum(),
        "auc_judd": np.trapezoid(hits, alarms),
        "auc_shuffled": roc_auc_score(
            [1] * fixated.sum() + [0] * len(shuffled), [*saliency[fixated], *shuffled]
        ),
        "information_gain": (np.log2(p + EPS) - np.log2(centre + EPS))[fixated].mean(),
    }


@given(
    st.integers(0, 1000),
    st.sampled_from([SHAPE, (7, 9), (64, 64)]),
    st.booleans(),
    st.sampled_from(["constant", "reflect"]),
)
def test_the_shortcuts_equal_the_plain_definitions(seed, source, blur, padding):
    rng = np.random.default_rng(seed)
    points, owner, elsewhere = (
        rng.random((12, 2)) * SHAPE[::-1],
        np.arange(12) % 3,
        rng.random((50, 2)),
    )
    points[3] = points[0]  # a repeated pixel counts once
    saliency = rng.random(source).astype(np.float32) ** 3
    viewing = Viewing(owner, points, SHAPE, 2.5, padding)
    found = {name: values[0] for name, values in viewing.score_maps([saliency], blur).items()}
    found |= DenseScorer(viewing, elsewhere, DENSE_METRICS).score(
        viewing.enlargement(source, blur)(saliency), range(3)
    )
    full = np.asarray(
        Image.fromarray(saliency).resize(SHAPE[::-1], Image.Resampling.BILINEAR), float
    )
    full = gaussian_filter(full, 2.5 * blur, mode=padding)
    for observer in range(3):
        expected = plain_scores(full, points[owner == observer], elsewhere, padding)
        assert {name: values[observer] for name, values in found.items()} == pytest.approx(
            expected, abs=1e-3
        )


def test_sim_and_kl_equal_pysaliency():
    ramp = np.arange(12.0).reshape(3, 4)
    viewing = Viewing(np.zeros(1, int), np.zeros((1, 2)), (3, 4), 1, "constant")
    scorer = DenseScorer(viewing, np.zeros((1, 2)), ["sim", "kl"])
    scorer.heat = (ramp**2 / (ramp**2).sum()).reshape(1, -1)
    found = scorer.score(ramp, [0])
    assert [*found["sim"], *found["kl"]] == pytest.approx([0.8524374177, 0.0706140843], abs=1e-6)


def test_osie_equals_the_reference(cli, reference, tmp_path):
    cli("gaze", "score", reference / "osie", "--out", tmp_path / "s.csv", "--metrics", "nss")
    found = pd.read_csv(tmp_path / "s.csv", index_col=["source", "observer", "image"]).sort_index()
    expected = pd.read_csv(
        reference / "osie/expected_scores.csv", index_col=["observer", "image"]
    ).sort_index()
    for source in ("centre", "peers"):
        columns = [f"{source}_nss", f"{source}_cc", "centre_distance_px"]
        assert np.allclose(
            found.loc[source, ["nss", "cc", "centre_distance_px"]], expected[columns], atol=1e-4
        )


@pytest.fixture
def maps(tmp_path):
    (tmp_path / "mine").mkdir()
    np.save(tmp_path / "mine/stimulus001.npy", np.full((9, 9), 0.3))
    np.save(tmp_path / "mine/STIMULUS002.npy", 1e4 + centre_blob((64, 64)).astype(float))
    Image.fromarray((60000 * centre_blob((64, 64))).astype(np.uint16)).save(
        tmp_path / "mine/stimulus003.png"
    )
    return tmp_path / "mine"


def test_what_is_left_out_is_counted(cli, own_study, maps, tmp_path):
    score = ["gaze", "score", own_study / "gaze", "--maps", maps, "--out", tmp_path / "s.csv"]
    before, scores = cli(*score), pd.read_csv(tmp_path / "s.csv")
    assert before["sources"]["mine"] == {
        "maps": 3,
        "constant_maps": 1,
        "images_without_map": 13,
        "trained_on": 0,
    }
    assert before["missing_trials"] == 160 - before["trials"] > 0
    nss = scores.set_index(["source", "image", "observer"])["nss"].sort_index()
    assert nss["mine"]["stimulus001.jpg"].isna().all()
    for image in ("stimulus002.jpg", "stimulus003.jpg"):
        assert np.allclose(nss["mine"][image], nss["centre"][image], atol=1e-3)
    with (own_study / "gaze/fixations.csv").open("a") as file:
        file.write(
            "simulated-expert01,stimulus002.jpg,-0.5,3,9\nsimulated-expert01,stimulus002,64,3,9\n"
        )
    assert cli(*score)["points_outside"] == before["points_outside"] + 2
    assert pd.read_csv(tmp_path / "s.csv").equals(scores)


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.full((4, 4), np.nan), "NaN"),
        (np.ones((4, 4, 3)), "one plane"),
        (np.array([{}, {}]), "Cannot read"),
    ],
)
def test_a_bad_map_is_named(cli, study, maps, tmp_path, array, expected):
    np.save(maps / "stimulus004.npy", array)
    message = cli.error(
        "gaze", "score", study / "gaze", "--maps", maps, "--out", tmp_path / "s.csv"
    )
    assert expected in message
    assert "stimulus004.npy" in message


def test_maps_that_match_no_image(cli, study, tmp_path):
    assert "has no map for any image" in cli.error(
        "gaze", "score", study / "gaze", "--maps", study / "masks", "--out", tmp_path / "s.csv"
    )
