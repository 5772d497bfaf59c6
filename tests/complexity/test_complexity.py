import copy
import json
import shutil
import subprocess
import sys
from dataclasses import asdict
from itertools import combinations
from math import isnan, log

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from torch import nn

from crohnlab import api
from crohnlab.complexity import generic_sets
from crohnlab.complexity.measures import measure, path_norm, prepared
from crohnlab.complexity.rank_statistics import kendall
from crohnlab.complexity.sigma import Perturbation
from crohnlab.config.schema import FamilyConfig
from crohnlab.errors import UserError
from crohnlab.files.images import load_image
from crohnlab.models.classifier import Classifier, ModelSpec, load_classifier

SCRATCH = ["data.validation=0", "optim.schedule=constant", "data.folds=1"]


def family(name, classes=2, size=16, **settings):
    torch.manual_seed(0)
    spec = ModelSpec(
        name,
        list("abcdefghij")[:classes],
        size,
        kind=name,
        settings=asdict(FamilyConfig(**settings)),
    )
    return Classifier(spec)


def two_layers(first, second):
    """On a frame of one pixel, whose channels are its input."""
    network = family("nin", size=1)
    network.backbone = nn.Sequential(nn.Conv2d(3, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(2, 2))
    network.mean.zero_(), network.std.fill_(1)
    for layer, weights in zip(network.backbone[::3], (first, second), strict=True):
        layer.weight.data, layer.bias.data = (
            torch.tensor(weights).view_as(layer.weight).float(),
            torch.zeros(2),
        )
    return network


def test_the_families_have_the_published_sizes():
    def parameters(network):
        return sum(one.numel() for one in network.parameters())

    assert parameters(family("nin", 10, depth=2, width=200)) == 531_030
    assert parameters(family("vgg-unet", depth=5, batch_norm=False)) == 4_860_130


def test_each_measure_equals_a_hand_calculation():
    trained = two_layers([[2, 0, 0], [0, 1, 0]], [[1, 0], [0, 3]])
    initial = two_layers([[1, 0, 0], [0, 1, 0]], [[1, 0], [0, 1]])
    frames = torch.tensor([[1, 0, 0]] * 20 + [[0, 1, 0]] * 20, dtype=torch.uint8).view(40, 1, 1, 3)
    found = measure(trained, initial, frames, torch.arange(40) // 20)
    s, r, e = found.sigmas["sigma"].value, found.sigmas["magnitude_sigma"].value, 1e-6
    # Margins are 2 and 3. Squared norms: spectral 4 and 9, Frobenius 5 and 10, moved 1 and 4.
    moved = 8 * log(e) + log(e + r**2) + log(e + 4 * r**2)
    assert found.values == pytest.approx(
        {
            "params": 3 * 3 + 2 * 3,
            "inverse_margin": 1 / 4,
            "fro_dist": 5,
            "param_norm": 15,
            "path_norm": 4 * 1 + 1 * 9,
            "path_norm_over_margin": 13 / 4,
            "pacbayes_flatness": 1 / s**2,
            "pacbayes_init": 5 / (4 * s**2) + log(40 / s) + 10,
            "pacbayes_orig": 15 / (4 * s**2) + log(40 / s) + 10,
            "pacbayes_mag_flatness": 1 / r**2,
            "pacbayes_mag_init": (10 * log(e + (r**2 + 1) * 0.5) - moved) / 4 + log(40 / r) + 10,
            "pacbayes_mag_orig": (10 * log(e + (r**2 + 1) * 1.5) - moved) / 4 + log(40 / r) + 10,
            "log_prod_of_spec": log(36),
            "log_prod_of_spec_over_margin": log(9),
            "log_sum_of_spec": log(2 * 6),
            "log_sum_of_spec_over_margin": log(2 * 3),
            "log_prod_of_fro": log(50),
            "log_prod_of_fro_over_margin": log(12.5),
            "log_sum_of_fro": log(2 * 50**0.5),
            "log_sum_of_fro_over_margin": log(2 * 12.5**0.5),
            "fro_over_spec": 5 / 4 + 10 / 9,
            "log_spec_orig_main": log(9 * (5 / 4 + 10 / 9)),
            "log_spec_init_main": log(9 * (1 / 4 + 4 / 9)),
            "dist_spec_init": 1 + 4,
        }
    )


def test_sigma_is_a_standard_deviation_with_a_closed_form():
    """With logits 1 + noise and noise, a frame is lost with probability Phi(-1 / (1.41 sigma))."""
    network = family("nin", size=1)
    network.backbone = nn.Sequential(nn.Flatten(), nn.Linear(3, 2, bias=False))
    network.mean.zero_(), network.std.fill_(1)
    network.backbone[1].weight.data = torch.tensor([[1.0, 1, 1], [0, 0, 0]])
    frames = torch.eye(3, dtype=torch.uint8).view(3, 1, 1, 3)
    search = Perturbation(
        network.requires_grad_(False), frames, torch.zeros(3), torch.ones(3, dtype=bool)
    )
    assert search.accuracy_lost(0.6, False, 2000) == pytest.approx(
        stats.norm.cdf(-1 / (0.6 * 2**0.5)), abs=0.012
    )
    assert search.find_sigma(False).value == pytest.approx(
        1 / (2**0.5 * stats.norm.ppf(0.9)), rel=0.3
    )


def test_measuring_changes_neither_the_model_nor_the_random_state():
    network, frames = (
        family("vgg-unet", width=4, segmentation=0.5),
        torch.randint(256, (40, 16, 16, 3)),
    )
    network(frames)
    before, state = copy.deepcopy(network.state_dict()), torch.get_rng_state()
    found = measure(network, network, frames, torch.arange(40) % 2)
    assert network.training
    assert torch.equal(state, torch.get_rng_state())
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    torch.testing.assert_close(prepared(network)(frames), network.eval()(frames), atol=1e-5, rtol=0)
    assert (
        found.values["params"]
        == measure(family("vgg-unet", width=4), None, frames, torch.arange(40) % 2).values["params"]
    )
    # At chance it has no margin, and no ten points to lose.
    assert not found.sigmas["sigma"].reached
    assert all(isnan(found.values[name]) for name in ("inverse_margin", "pacbayes_flatness"))


@pytest.mark.parametrize(
    ("name", "available"), [("test_resnet", True), ("test_efficientnet", False)]
)
def test_path_norm_is_unavailable_with_gates(name, available):
    network = Classifier(ModelSpec(name, ["a", "b"], 32))
    assert isnan(path_norm(prepared(network))) != available


def test_a_sweep_stops_at_its_loss_and_leaves_out_what_never_converged(cli, tiny, tmp_path):
    settings = [
        "model.kind=nin",
        "optim.stop_loss=0.7",
        "data.train_size=32",
        "augment.dihedral=false",
        "optim.lr=0.02",
    ]
    cli(
        "sweep",
        *tiny[:3],
        tiny[4],
        *SCRATCH,
        *settings,
        "sweep.trainer.max_epochs=[1,80]",
        f"out={tmp_path}",
    )
    losses = pd.read_csv(tmp_path / "trainer.max_epochs=80/fold1/history.csv")["whole_set_loss"]
    assert losses.iloc[-1] <= 0.7 < losses.iloc[:-1].min()
    found = cli("complexity", "measure", tmp_path)
    (model,) = found["models"]
    assert "Never converged, and left out: trainer.max_epochs=1/fold1." in found["notes"]
    tested = json.loads((tmp_path / "trainer.max_epochs=80/metrics.json").read_text())
    assert model["gap"] == pytest.approx(
        1 - tested["multiclass"]["accuracy"]["value"] - model["train_error"]
    )
    assert model["fro_dist"] > 0
    assert cli("complexity", "measure", tmp_path, "--adjust")["models"][0][
        "fro_dist"
    ] == pytest.approx((model["fro_dist"] / 32) ** 0.5)


def test_a_timm_run_without_its_initial_weights(cli, run, tmp_path):
    found = cli("complexity", "measure", shutil.copytree(run, tmp_path / "run"))
    assert [(one["fro_dist"], one["param_norm"] > 0) for one in found["models"]] == [
        (None, True)
    ] * 3
    assert any("model.keep_initial" in note for note in found["notes"])
    splits = tmp_path / "run/splits.csv"
    assert "--overwrite" in cli.error("complexity", "measure", tmp_path / "run", "--out", splits)


def test_the_segmentation_branch_learns_the_synthetic_masks(cli, tiny, study, tmp_path):
    branch = [
        "model.kind=vgg-unet",
        "family.width=8",
        "family.segmentation=0.8",
        "trainer.max_epochs=20",
        "optim.lr=0.01",
    ]
    cli("fit", *tiny, *SCRATCH, *branch, f"out={tmp_path}")
    network = load_classifier(tmp_path / "fold1/model.safetensors")
    tested = pd.read_csv(tmp_path / "splits.csv").query("fold == 1").dropna(subset="mask")
    frames, masks = (
        np.stack([load_image(study / name, 32) for name in tested[column]])
        for column in ("image", "mask")
    )
    found = (
        network.backbone.classify_and_segment(network.normalise(torch.tensor(frames)))[1]
        .detach()
        .numpy()
        > 0.5
    )
    truth = masks[..., 0] > 127
    print(f"test Dice {(dice := 2 * (found & truth).sum() / (found.sum() + truth.sum())):.3f}")
    assert dice > 0.6


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=20))
def test_tau_a_equals_counting_pairs(rows):
    signs = [np.sign((a[0] - b[0]) * (a[1] - b[1])) for a, b in combinations(rows, 2)]
    assert kendall(*np.array(rows, float).T)[0] == pytest.approx(np.mean(signs))


def test_4836_real_models_give_the_reference_values(cli, reference):
    axes = ["--axes", "dataset", "train_size", "lr", "depth", "width", "--repeat", "seed"]
    found = cli("complexity", "rank", reference / "nin/nin.csv", *axes, "--test-size", 10_000)
    expected = pd.read_csv(reference / "nin/expected.csv", index_col="measure")
    ours = pd.DataFrame(found["measures"]).set_index("measure")
    assert sorted(ours.index) == sorted(expected.index)
    assert np.allclose(ours.loc[expected.index, expected.columns], expected, atol=1e-6, rtol=0)


def test_few_seeds_constants_gaps_and_unknown_columns_are_named(cli, tmp_path):
    depth = np.arange(12) // 2
    table = pd.DataFrame(
        {
            "depth": depth,
            "seed": np.arange(12) % 2,
            "gap": depth / 10,
            "good": depth**2.0,
            "flat": 1,
            "who": "x",
        }
    )
    table.loc[0, "good"] = np.nan
    table.to_csv(tmp_path / "a.csv", index=False)
    table.assign(good=-table["good"]).to_csv(tmp_path / "b.csv", index=False)
    rank = [
        "complexity",
        "rank",
        tmp_path / "a.csv",
        tmp_path / "b.csv",
        "--axes",
        "depth",
        "--repeat",
        "seed",
        "--test-size",
        1000,
    ]
    found = cli(*rank, "--bootstrap", 20, "--out", tmp_path / "out")
    good, flat = found["measures"]
    assert [
        good[key] for key in ("n", "tau_b", "psi", "sign_error_mean", "n_environments")
    ] == pytest.approx([11, 1, 1, None, 0])
    assert (flat["tau_a"], flat["tau_b"], good["intervals"]["psi"]["low"]) == (0, None, 1)
    assert all(
        word in " ".join(found["notes"]) for word in ("who", "good is missing", "flat is constant")
    )
    report = (tmp_path / "out/report.html").read_text()
    assert ("no environments" in report, "table 2" in report, report.count("<img")) == (
        True,
        True,
        2,
    )
    assert "no column named width" in cli.error(*rank, "--axes", "width")


def test_a_generic_set_becomes_a_manifest_with_its_test_set_as_fold_one(cli, tmp_path, monkeypatch):
    def stand_in(root, train, download):
        return [(Image.new("RGB", (8, 8), (n, 99 * train, 0)), n % 2) for n in range(6 + 4 * train)]

    monkeypatch.setattr(generic_sets.datasets, "CIFAR10", stand_in)
    cli("complexity", "fetch", "cifar10", tmp_path, "--limit", 8)
    assert pd.read_csv(tmp_path / "manifest.csv")["fold"].tolist() == [1] * 6 + [2] * 8


def test_a_generic_set_is_not_mixed_with_other_frames(tmp_path):
    (tmp_path / "mine.png").touch()
    with pytest.raises(UserError, match=r"other files, such as mine\.png"):
        api.complexity_fetch("cifar10", tmp_path)
    with pytest.raises(UserError, match="Did you mean 'cifar10'"):
        api.complexity_fetch("cifar", tmp_path / "new")


class OwnNetwork(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.activation, self.encoder, self.decoder = activation, nn.Linear(3, 4), nn.Linear(4, 2)

    def forward(self, images):
        return self.decoder(self.activation(self.encoder(images.flatten(1))))


@pytest.mark.parametrize(("activation", "available"), [(torch.relu, True), (torch.tanh, False)])
def test_path_norm_notices_the_functions_that_a_users_network_calls(activation, available):
    network = family("nin", size=1)
    network.backbone = OwnNetwork(activation)
    assert isnan(path_norm(prepared(network))) != available


def test_ranking_takes_a_data_frame_needs_no_torch_and_guards_its_outputs(tmp_path):
    models = pd.DataFrame({"gap": [0.1, 0.2, 0.3], "norm": [3, 2, 1]})
    assert api.complexity_rank(models)["measures"][0]["tau_b"] == pytest.approx(-1)
    models.to_csv(table := tmp_path / "models.csv", index=False)
    script = (
        "import sys; from crohnlab import api; api.complexity_rank(sys.argv[1], out=sys.argv[2])"
    )
    script += "; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, table, tmp_path], check=True)
    api.complexity_rank(table, out=tmp_path)
    (tmp_path / "ranking.md").write_text("my notes")
    with pytest.raises(UserError, match="edited since"):
        api.complexity_rank(table, out=tmp_path)
    with pytest.raises(UserError, match="would overwrite the input"):
        api.complexity_rank(
            shutil.copy(table, tmp_path / "ranking.csv"), out=tmp_path, overwrite=True
        )
