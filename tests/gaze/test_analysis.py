import os
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from crohnlab.errors import UserError
from crohnlab.gaze.labels import grade_observers, image_labels
from crohnlab.gaze.learning import slopes
from crohnlab.gaze.models import Factors, two_groups
from crohnlab.gaze.study import read_study
from crohnlab.stats.mixed.design import build_design
from crohnlab.stats.mixed.formula import parse_formula
from crohnlab.stats.mixed.model import MixedModel
from crohnlab.stats.mixed.reml import Reml


def test_the_planted_effect_is_recovered_from_a_real_network(cli, learned, tmp_path):
    found = cli(
        "gaze",
        "analyze",
        learned / "study/gaze",
        "--maps",
        learned / "run",
        "--out",
        tmp_path,
        "--primary",
        "interaction",
    )
    assert found["primary"]["low"] > 0
    tests = found["contrasts"]["gradients"]
    assert tests["group:lesion"]["p_holm"] < 0.05 < tests["group:normal"]["p_holm"]
    assert found["contrasts"]["dispersion, px"]["interaction"]["high"] < 0
    assert (
        found["means"]["gradients"]["expert, lesion"] > found["means"]["centre"]["expert, lesion"]
    )
    trend = next(row for row in found["learning"]["trends"] if row["images"] == "lesion images")
    assert trend["low"] > 0
    assert trend["estimate"] == pytest.approx(np.mean([*trend["by_fold"].values()]), rel=0.1)
    assert [row["kind"] for row in found["ranking"]].count("network") == 1
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert not scores.duplicated(["observer", "image", "source"]).any()
    assert "simulated observers viewing 40 images" in (tmp_path / "report.html").read_text()


def test_a_run_with_no_stored_maps_is_explained_and_scores_are_averaged(cli, run, study, tmp_path):
    found = cli(
        "gaze",
        "analyze",
        study / "gaze",
        "--maps",
        run,
        "--out",
        tmp_path / "a",
        "--method",
        "grad-cam",
    )
    assert found["learning"] is None
    folds = [tmp_path / "a/maps" / run.name / "grad-cam" / f"fold{n}" for n in (1, 2, 3)]
    cli(
        "gaze",
        "score",
        study / "gaze",
        "--maps",
        *folds,
        "--metrics",
        "nss",
        "--out",
        tmp_path / "s.csv",
    )
    each = pd.read_csv(tmp_path / "s.csv").query("source.str.startswith('fold')")
    mean = (
        pd.read_csv(tmp_path / "a/scores.csv")
        .query("source == 'grad-cam'")
        .set_index(["observer", "image"])
    )
    assert np.allclose(
        each.groupby(["observer", "image"])["nss"].mean(),
        mean["nss"].sort_index(),
        atol=1e-5,
        equal_nan=True,
    )


def test_a_fold_is_not_scored_on_an_image_that_it_trained_on(cli, run, own_study, tmp_path):
    shutil.copy(own_study / "images/00001.jpg", own_study / "gaze/stimuli/stimulus001.jpg")
    cli(
        "explain",
        run,
        own_study / "gaze/stimuli",
        "--methods",
        "gradients",
        "--out",
        tmp_path / "m",
    )
    found = cli(
        "gaze", "score", own_study / "gaze", "--maps", tmp_path / "m", "--out", tmp_path / "s.csv"
    )
    assert found["sources"]["gradients"]["trained_on"] == 2


def test_a_study_with_no_groups_is_told_so():
    with pytest.raises(UserError, match="No observer has a group"):
        two_groups(pd.Series({"a": "", "b": ""}), None)


def test_a_group_of_one_is_explained(cli, own_study, run, tmp_path):
    observers = pd.read_csv(own_study / "gaze/observers.csv")
    observers.assign(group=["expert"] + ["novice"] * 9).to_csv(
        own_study / "gaze/observers.csv", index=False
    )
    assert "has one observer" in cli.error(
        "gaze", "analyze", own_study / "gaze", "--maps", run, "--out", tmp_path / "a"
    )
    assert "group of one" in " ".join(
        cli.text("gaze", "score", own_study / "gaze", "--out", tmp_path / "s.csv").split()
    )


def test_votes_ties_abstentions_and_ones_own_vote(tmp_path):
    (tmp_path / "study.yaml").write_text("pixels_per_degree: 2")
    (tmp_path / "images.csv").write_text(
        "image,width,height\n" + "".join(f"{n},9,9\n" for n in "xyz")
    )
    (tmp_path / "observers.csv").write_text("observer,votes\na,yes\nb,yes\nc,yes\nlay,no")
    (tmp_path / "fixations.csv").write_text("observer,image,x,y\na,x,3,3")
    answers = {"x": ["P", "P", "NP", "NP"], "y": ["P", "NP", "", "P"], "z": ["NP"] * 4}
    rows = [
        f"{who},{image},{said}"
        for image, row in answers.items()
        for who, said in zip(["a", "b", "c", "lay"], row, strict=True)
    ]
    (tmp_path / "answers.csv").write_text("\n".join(["observer,image,label", *rows]))
    study = read_study(tmp_path)
    assert image_labels(study).tolist() == ["lesion", "", "normal"]
    fair, thesis = grade_observers(study), grade_observers(study, count_own_vote=True)
    assert (fair.loc["a", "accuracy"], thesis.loc["a", "accuracy"]) == (0.5, 1)
    assert (fair.loc["a", "group"], thesis.loc["a", "group"], fair.loc["c", "abstained"]) == (
        "novice",
        "expert",
        1,
    )


def test_slopes_skip_missing_epochs():
    x, y = np.array([0.0, 1, 2, 4]), np.array([[1, 1.0], [3, np.nan], [np.nan, np.nan], [9, 2]])
    assert slopes(x, y) == pytest.approx([2, np.nan], nan_ok=True)


def test_the_default_model_holds_its_level_where_the_thesiss_does_not():
    """No effect, but observers differ in their response to the label, and images by group.

    docs/results.md quotes what this prints with CROHNLAB_TEST_STUDIES=1000.
    """
    studies = int(os.environ.get("CROHNLAB_TEST_STUDIES", 250))
    rng, factors = np.random.default_rng(0), Factors(("a", "b"), ("x", "y"))
    observer, image = np.divmod(np.arange(22 * 40), 40)
    group, label = observer % 2, image % 2
    table = pd.DataFrame({"observer": observer, "image": image, "score": rng.random(880)})
    table = table.assign(
        group=np.array(factors.groups)[group], label=np.array(factors.labels)[label]
    )
    designs = [
        build_design(parse_formula(factors.formula(strict)), table) for strict in (True, False)
    ]
    fitters, rejected = [Reml(design) for design in designs], []
    for _ in range(studies):
        score = rng.normal(0, 0.8, 880)
        score += rng.normal(0, 0.3, 22)[observer] + rng.normal(0, 0.3, 22)[observer] * (label - 0.5)
        score += rng.normal(0, 0.5, 40)[image] + rng.normal(0, 0.4, 40)[image] * (group - 0.5)
        strict, thesis = (
            MixedModel(one, reml.fit(score)) for one, reml in zip(designs, fitters, strict=True)
        )
        tests = ((strict, "interaction"), (strict, "group"), (thesis, "interaction"))
        rejected.append(
            [model.test(factors.weights(model, name)).p < 0.05 for model, name in tests]
        )
    interaction, between_groups, simple = np.mean(rejected, axis=0)
    print(f"false rejections: interaction {interaction}, group {between_groups}, thesis's {simple}")
    three_errors = 3 * (0.05 * 0.95 / studies) ** 0.5
    assert (interaction, between_groups) == pytest.approx((0.05, 0.05), abs=three_errors)
    assert simple > 0.15


def test_power_equals_the_noncentral_t(cli, tmp_path):
    rng = np.random.default_rng(0)
    observer, image = np.divmod(np.arange(400), 20)
    score = rng.normal(size=20)[observer] + rng.normal(size=20)[image] + rng.normal(0, 0.5, 400)
    pilot = {
        "observer": observer,
        "image": image,
        "source": "mine",
        "group": observer % 2,
        "nss": score,
    }
    pd.DataFrame(pilot).to_csv(tmp_path / "s.csv", index=False)
    found = cli(
        "gaze",
        "power",
        tmp_path / "s.csv",
        "--effect",
        0.9,
        "--observers",
        8,
        30,
        "--images",
        10,
        "--simulations",
        300,
    )
    variances = found["variances"]
    for row in found["power"]:
        n = row["observers"]
        error = (
            4 * (variances["observer"] + variances["residual"] / 10) / n
            + variances["image:group"] / 5
        ) ** 0.5
        expected = stats.nct.sf(stats.t.ppf(0.975, n - 2), n - 2, 0.9 / error)
        assert row["power"]["value"] == pytest.approx(expected, abs=0.07)
