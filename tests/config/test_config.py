import subprocess
import sys

import pytest
import timm

from crohnlab.config.loading import (
    load_config,
    load_recipe,
    read_saved_config,
    resolve,
    save_config,
    shipped_recipes,
)
from crohnlab.sweeps.grid import load_sweep
from crohnlab.sweeps.snapshot import snapshot


@pytest.mark.parametrize("name", shipped_recipes())
def test_every_shipped_recipe_is_valid(name):
    recipe = load_recipe(name, ["data.root=."])
    assert resolve(recipe.config).out.endswith(name)
    jobs = load_sweep(name, ["data.root=."]).jobs if recipe.sweep else []
    assert jobs or not recipe.sweep
    for network in {config.model.name for config in (recipe.config, *(job.config for job in jobs))}:
        assert timm.models.get_pretrained_cfg(network)


def test_a_child_beats_its_parent_and_an_override_beats_both(tmp_path):
    (tmp_path / "parent.yaml").write_text("extends: quick\nseed: 4\ndata: {size: 96}")
    (tmp_path / "child.yaml").write_text("extends: parent\ndata.size: 80\noptim: {lr: 1e-5}")
    config = load_config(str(tmp_path / "child.yaml"), ["data.root=.", "seed=0"])
    assert (config.seed, config.data.size, config.optim.lr) == (0, 80, 1e-5)
    assert config.model.name == "efficientnet_b0.ra_in1k"


def test_text_that_yaml_would_guess_at_stays_text(tmp_path):
    (tmp_path / "a.yaml").write_text("data: {classes: [no, 00130, 1:30, null], negative: no}")
    config = load_config(str(tmp_path / "a.yaml"), ["data.root=.", "seed=010"])
    assert config.data.classes == ["no", "00130", "1:30", "null"]
    assert (config.data.negative, config.seed) == ("no", 10)
    save_config(tmp_path / "saved.yaml", config)
    assert read_saved_config(tmp_path / "saved.yaml") == config


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("data.sise=3", "Did you mean 'data.size'"),
        ("max_epochs=3", "Did you mean 'trainer.max_epochs'"),
        ("data.split=random", "'grouped', 'official'"),
        ("data.size=big", "int"),
        ("data.size=2", "from 16"),
        ("optim.lr=nan", "optim.lr is nan"),
        ("data.folds=[7]", "fold 7 does not exist"),
        ("out=${oc.env:HOME}", "interpolation is off"),
        ("optim.patience=3", "data.validation"),
        ("saliency.methods=gradcam", "Did you mean 'grad-cam'"),
        ("seed", "key=value"),
    ],
)
def test_a_bad_setting_is_named(cli, setting, expected):
    assert expected in cli.error("fit", "--config", "quick", "data.root=.", setting)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("seed: 1\nseed: 2", "set twice"),
        ("extends: b", "extends itself"),
        ("data: [", "not valid YAML"),
        ("- 1", "holds no settings"),
        ("extends: quik", "Did you mean 'quick'"),
    ],
)
def test_a_bad_file_is_named(cli, tmp_path, text, expected):
    (tmp_path / "a.yaml").write_text(text)
    (tmp_path / "b.yaml").write_text("extends: a")
    assert expected in cli.error("fit", "--config", tmp_path / "a.yaml")


def test_a_config_error_loads_no_heavy_library():
    script = (
        "import sys; from crohnlab.cli.main import main;"
        "assert main(['fit', '--config', 'quick', 'sede=1']) == 2;"
        "assert not {'torch', 'pandas', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_colleague_changes_only_the_root_of_a_saved_config(tmp_path):
    paths = ["data.manifest=/first/copy/sheets/labels.xlsx#Frames", "data.masks=/elsewhere/masks"]
    save_config(tmp_path / "saved.yaml", load_config("quick", ["data.root=/first/copy", *paths]))
    data = load_config(str(tmp_path / "saved.yaml"), ["data.root=/mine"]).data
    assert (data.manifest, data.masks) == ("/mine/sheets/labels.xlsx#Frames", "/elsewhere/masks")


def test_a_classs_arguments_keep_their_types_through_overrides_files_and_snapshots(tmp_path):
    arguments = (
        "{rate: 1e-4, id: 00130, word: no, text: '3', sizes: [1, 2], flag: true, none: null}"
    )
    settings = ["data.root=.", "model.class_path=a.B", f"model.init_args={arguments}"]
    settings += ["model.init_args.depth=3", "data.map.Blood - fresh=lesion"]
    config = load_config("quick", settings)
    assert config.model.init_args == {
        **{"rate": 1e-4, "id": "00130", "word": "no", "text": "3"},
        **{"sizes": [1, 2], "flag": True, "none": None, "depth": 3},
    }
    assert config.data.map == {"Blood - fresh": "lesion"}
    save_config(tmp_path / "saved.yaml", config)
    assert read_saved_config(tmp_path / "saved.yaml") == config
    sweep = load_sweep("quick", [*settings, "sweep.model.init_args.gamma=[0.5, '2', 2.0]"])
    (tmp_path / "snapshot.yaml").write_text(snapshot(sweep))
    assert [job.config.model.init_args["gamma"] for job in sweep.jobs] == [0.5, "2", 2.0]
    assert load_sweep(str(tmp_path / "snapshot.yaml")).jobs == sweep.jobs
