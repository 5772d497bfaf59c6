import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from crohnlab import api
from crohnlab.errors import UserError
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.run import Run
from crohnlab.saliency import MapFolder, current_maps
from crohnlab.saliency.gallery import stored_map_blocks
from crohnlab.saliency.map_folder import MEAN, file_stems
from crohnlab.saliency.options import MapOptions

QUICK = {"fold": 1, "methods": "grad-cam"}


def files_in(folder):
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def with_threshold(run, threshold, copy):
    shutil.copytree(run, copy, dirs_exist_ok=True)
    config = copy / "config.yaml"
    config.write_text(re.sub(r"(?m)^(\s+threshold): 0.5$", rf"\1: {threshold}", config.read_text()))
    return Run(copy)


def test_a_second_explain_leaves_only_its_own_maps_and_the_users_files(run, study, tmp_path):
    first, second, third = sorted((study / "images").iterdir())[:3]
    api.explain(run, [first, second], tmp_path, methods="gradients,grad-cam")
    (tmp_path / "overlays/notes.txt").write_text("mine")
    api.explain(run, third, tmp_path, **QUICK)
    assert files_in(tmp_path) == [
        "contact_sheet.png",
        f"grad-cam/{third.stem}.npy",
        f"grad-cam/fold1/{third.stem}.npy",
        "maps.csv",
        "maps.json",
        f"overlays/grad-cam/{third.stem}.jpg",
        "overlays/notes.txt",
    ]
    assert not (tmp_path / "gradients").exists()


def test_explain_replaces_nothing_of_the_users_unless_told_to(run, study, tmp_path):
    image = study / "images/00001.jpg"
    api.explain(run, image, tmp_path, **QUICK)
    before = files_in(tmp_path)
    with pytest.raises(UserError, match="would overwrite the input"):
        api.explain(run, tmp_path / "overlays", tmp_path, overwrite=True, **QUICK)
    with pytest.raises(UserError, match="not a plain vision transformer"):
        api.explain(run, image, tmp_path, methods="rollout")
    assert files_in(tmp_path) == before
    (tmp_path / "maps.csv").write_text("my notes")
    with pytest.raises(UserError, match="edited since"):
        api.explain(run, image, tmp_path, **QUICK)
    np.save(tmp_path / "grad-cam/mine.npy", [1])
    with pytest.raises(UserError, match=r"such as grad-cam/mine\.npy"):
        api.explain(run, image, tmp_path, **QUICK)
    api.explain(run, image, tmp_path, overwrite=True, **QUICK)
    assert files_in(tmp_path) == before


def test_repeated_names_keep_their_patients_folder(run, study, tmp_path):
    for patient, source in (("p1", "00001.jpg"), ("p2", "00002.jpg")):
        (tmp_path / patient).mkdir()
        shutil.copy(study / "images" / source, tmp_path / patient / "1.jpg")
    api.explain(run, [tmp_path / "p1", tmp_path / "p2"], tmp_path / "maps", **QUICK)
    assert files_in(tmp_path / "maps/overlays/grad-cam") == ["p1/1.jpg", "p2/1.jpg"]
    assert MapFolder(tmp_path / "maps").fold_images()[0].stems == ["p1/1", "p2/1"]


@given(
    st.sets(
        st.tuples(
            st.sampled_from(["", "p1", "P1", "fold1", "../p1", "fold1/fold1"]),
            st.sampled_from(["a.jpg", "a.png", "A.jpg", "a-1.jpg", "a-2.jpg"]),
        ),
        min_size=1,
    )
)
def test_no_two_maps_share_a_file_or_leave_the_folder(names):
    stems = file_stems({str(name): Path("frames", *name) for name in sorted(names)})
    files = [MapFolder("maps").array("rise", fold, stem) for stem in stems for fold in (1, MEAN)]
    assert len({str(path).casefold() for path in files}) == 2 * len(names)
    assert all(path.is_relative_to("maps/rise") and ".." not in path.parts for path in files)


def test_maps_are_reused_until_what_made_them_changes(run, study, tmp_path):
    copy = with_threshold(run, 0.5, tmp_path / "run").path
    image = Path(shutil.copy(study / "images/00001.jpg", tmp_path))
    array = tmp_path / "maps/gradients/00001.npy"

    def is_made_again():
        if array.exists():
            array.write_bytes(b"old")
        current_maps(Run(copy), {"a": image}, tmp_path / "maps", MapOptions(["gradients"]))
        return array.read_bytes() != b"old"

    assert [is_made_again(), is_made_again()] == [True, False]
    for change in (
        array.unlink,
        lambda: shutil.copy(study / "images/00002.jpg", image),
        lambda: shutil.copy(copy / "fold2/model.safetensors", copy / "fold1"),
        lambda: with_threshold(run, 0.2, copy),
    ):
        change()
        assert is_made_again()


def test_explain_records_the_runs_decision_rule(run, study, tmp_path):
    def explained(threshold, name):
        changed = with_threshold(run, threshold, tmp_path / f"run-{name}")
        api.explain(changed.path, study / "gaze/stimuli", tmp_path / name, **QUICK)
        return pd.read_csv(tmp_path / name / "maps.csv")

    assert (explained(0.9999, "strict")["called"] != "lesion").all()
    assert (explained(0.0001, "maps")["called"] == "lesion").all()
    assert MapFolder(tmp_path / "maps").rule == DecisionRule("threshold", 0.0001)
    record = json.loads((tmp_path / "maps/maps.json").read_text())
    del record["rule"]  # as the first release wrote it
    (tmp_path / "maps/maps.json").write_text(json.dumps(record))
    assert MapFolder(tmp_path / "maps").rule == DecisionRule("threshold", 0.0001)


def test_the_gallery_sorts_frames_by_the_runs_decision_rule(learned, tmp_path):
    blocks = stored_map_blocks(with_threshold(learned / "run", "1.0e-09", tmp_path))
    titles = [block.title for block in blocks[1:]]
    assert titles == ["True positive", "False positive", "Over the epochs"]


@pytest.mark.parametrize(("check", "fold"), [(api.stability, 0), (api.sanity, 1)])
def test_the_checks_refuse_frames_that_changed_after_the_run(learned, tmp_path, check, fold):
    run = shutil.copytree(learned / "run", tmp_path / "run")
    study = shutil.copytree(learned / "study", tmp_path / "study")
    config = run / "config.yaml"
    config.write_text(config.read_text().replace(str(learned), str(tmp_path)))
    name = pd.read_csv(run / "splits.csv").query("fold == @fold")["image"].iloc[0]
    Image.new("RGB", (64, 64)).save(study / name)
    with pytest.raises(UserError, match=f"{name} changed after"):
        check(run)
