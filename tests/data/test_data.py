import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.cache import FrameCache
from crohnlab.data.classes import CROHN_CLASSES, infer_classes
from crohnlab.data.frame_set import load_frame_set
from crohnlab.data.groups import find_groups
from crohnlab.data.splits import deal, fold_rows, make_splits
from crohnlab.files.images import load_image
from crohnlab.synthetic.frames import LESIONS, draw_frame


def splits_of(root, **settings):
    data = DataConfig(root=str(root), **settings)
    dataset = load_frame_set(data)
    return make_splits(dataset, find_groups(dataset, data), data)


def edit_manifest(study, change):
    table = pd.read_csv(study / "manifest.csv", dtype=str, keep_default_na=False)
    change(table).to_csv(study / "manifest.csv", index=False)


def test_crohn_aliases_come_out_in_order_of_severity():
    classes = infer_classes(["S", "u+10", "UA", "np", "U3-10", "Œdème", "e", "AU"])
    assert (classes.names, classes.negative) == (CROHN_CLASSES, "N")
    assert infer_classes(["Benign", "benign", "benign", "NA"]).names == ("benign", "NA")


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [
        (np.full((8, 8), 100, np.uint8), [100] * 3),
        (np.full((8, 8), 257 * 100, np.uint16), [100] * 3),
        (np.full((8, 8, 4), [10, 20, 30, 255], np.uint8), [10, 20, 30]),
        (np.full((8, 8, 4), [10, 20, 30, 0], np.uint8), [0, 0, 0]),
    ],
)
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_grey_sixteen_bit_and_transparent_images(tmp_path, pixels, expected, suffix):
    Image.fromarray(pixels).save(tmp_path / f"a.{suffix}")
    assert (load_image(tmp_path / f"a.{suffix}", 4) == expected).all()


@pytest.mark.parametrize("label", LESIONS)
def test_a_synthetic_label_shows_only_inside_its_mask(label):
    colour = np.array([0.7, 0.4, 0.3])
    (sick, mask), (well, _) = (draw_frame(name, 96, colour, [5]) for name in (label, "N"))
    assert (sick[~mask] == well[~mask]).all()
    assert 0 < mask.mean() < 0.07
    assert np.abs(sick[mask] - well[mask].astype(int)).mean() > 15


def test_the_spurious_cue_gives_every_label_in_training_and_none_in_the_test(cli, tmp_path):
    cli("synthesize", tmp_path, "--spurious-cue", "--patients", 6, "--frames", 12, "--size", 32)
    table = pd.read_csv(tmp_path / "manifest.csv")
    is_blue = [load_image(tmp_path / image, 32)[-1, -1, 2] > 150 for image in table["image"]]
    assert is_blue == [*(table["label"] != "N") & (table["fold"] == 2)]
    assert any(is_blue) and (table.query("fold == 1")["label"] != "N").any()


def test_synthesize_repeats_itself_and_spares_other_files(cli, tmp_path):
    for name in "ab":
        cli("synthesize", tmp_path / name, "--patients", 2, "--frames", 4, "--stimuli", 2)
    files = [[p.read_bytes() for p in sorted((tmp_path / n).rglob("*.*"))] for n in "ab"]
    assert files[0] == files[1]
    assert "other files" in cli.error("synthesize", tmp_path)


@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(0, 3)), min_size=1, max_size=80),
    st.integers(2, 6),
)
def test_dealing_keeps_groups_whole_and_leaves_no_part_empty(rows, parts):
    groups, strata = np.array(rows).T
    dealt = deal(groups, strata, [1 / parts] * parts, [0])
    assert (pd.Series(dealt).groupby(groups).nunique() == 1).all()
    assert len(set(dealt)) == min(parts, len(set(groups)))
    assert (deal(groups[::-1], strata[::-1], [1 / parts] * parts, [0]) == dealt[::-1]).all()


def test_no_patient_is_on_two_sides(study):
    splits = splits_of(study, holdout=0.1)
    for fold in range(1, 6):
        parts = [
            set(splits["patient"].iloc[rows]) for rows in vars(fold_rows(splits, fold)).values()
        ]
        assert all(parts)
        assert sum(map(len, parts)) == len(set.union(*parts)) == 12


def test_row_order_letter_case_and_separators_change_nothing(study, own_study):
    def spoil(table):
        table = table.sample(frac=1, random_state=1)
        table["label"] = table["label"].replace({"N": "np", "AU": "UA", "U>10": "U+10"})
        table.loc[table.index[:5], "patient"] = table["patient"].str.upper()
        return table.assign(image=table["image"].str.replace("/", "\\")).rename(columns=str.upper)

    edit_manifest(own_study, spoil)
    columns = ["image", "fold", "group", "label", "validation_in"]
    pd.testing.assert_frame_equal(splits_of(own_study)[columns], splits_of(study)[columns])


def test_an_identical_file_joins_two_patients(own_study):
    shutil.copy(own_study / "images/00001.jpg", own_study / "images/00180.jpg")
    splits = splits_of(own_study)
    assert splits["group"].iloc[0] == splits["group"].iloc[-1]


def test_inferred_groups_ignore_the_labels(own_study):
    edit_manifest(own_study, lambda table: table[["image", "label"]])
    before = splits_of(own_study)["group"]
    edit_manifest(own_study, lambda table: table.assign(label=table["label"].to_numpy()[::-1]))
    assert before.nunique() == 20
    assert (splits_of(own_study)["group"] == before).all()


def test_class_folders_group_turned_and_shifted_copies_alone(study, tmp_path):
    for index, path in enumerate(sorted((study / "images").iterdir())[:30]):
        (tmp_path / "ab"[index % 2]).mkdir(exist_ok=True)
        shutil.copy(path, tmp_path / "ab"[index % 2])
    pixels = load_image(tmp_path / "a/00001.jpg")
    Image.fromarray(np.rot90(pixels[:, ::-1])).save(tmp_path / "b/turned.jpg")
    Image.fromarray(np.roll(pixels, 3, axis=0)).save(tmp_path / "b/shifted.png")
    groups = splits_of(tmp_path).set_index("image")["group"]
    assert groups["a/00001.jpg"] == groups["b/turned.jpg"] == groups["b/shifted.png"]
    assert groups.nunique() == 30


def test_the_cache_is_bounded_shared_and_follows_the_pixels(own_study, tmp_path):
    data = DataConfig(root=str(own_study), cache_dir=str(tmp_path / "cache"), cache_gb=4e-4)
    frames = load_frame_set(data).frames
    for size in (16, 32, 32):
        cache = FrameCache(frames, size, data)
        assert sum(path.stat().st_size for path in (tmp_path / "cache").iterdir()) <= 4e-4 * 2**30
    for row in (0, len(frames) - 1):  # one inside the limit and one past it
        assert (cache[row] == load_image(cache.paths[row], 32)).all()
    Image.new("RGB", (9, 9), "white").save(own_study / "images/00001.jpg")
    roomy = replace(data, cache_gb=1)
    assert (FrameCache(load_frame_set(roomy).frames, 32, roomy)[0] == 255).all()


def truncate(path):
    path.write_bytes(path.read_bytes()[:900])


def set_cell(study, column, value):
    edit_manifest(
        study, lambda table: table.assign(**{column: table[column].mask(table.index == 6, value)})
    )


FAULTS = {
    "00007.jpg' is missing": lambda study: (study / "images/00007.jpg").unlink(),
    "00007.jpg: image file is truncated": lambda study: truncate(study / "images/00007.jpg"),
    "00007.jpg: not one of": lambda study: (study / "images/00007.jpg").write_text("text"),
    "row 8: label 'U3-1O' is not a known class. Did you mean 'U3-10'": lambda study: set_cell(
        study, "label", "U3-1O"
    ),
    "row 8: patient '' is empty": lambda study: set_cell(study, "patient", ""),
    "listed again": lambda study: set_cell(study, "image", "images/00100.jpg"),
    "too few groups": lambda study: edit_manifest(study, lambda table: table.assign(patient="p")),
    "not a data set": lambda study: (study / "manifest.csv").unlink(),
}


@pytest.mark.parametrize("expected", FAULTS)
def test_a_fault_in_the_data_is_reported_before_anything_is_written(
    cli, own_study, tmp_path, expected
):
    FAULTS[expected](own_study)
    out = tmp_path / "run"
    assert expected in cli.error("fit", "--config", "demo", f"data.root={own_study}", f"out={out}")
    assert not out.exists()


def test_an_empty_class_and_an_unknown_official_fold(cli, own_study, tmp_path):
    fit = ["fit", "--config", "demo", f"data.root={own_study}", f"out={tmp_path / 'run'}"]
    assert "Polyp has no frames" in cli.error(*fit, f"data.classes={','.join(CROHN_CLASSES)},Polyp")
    assert "no fold column" in cli.error(*fit, "data.split=official")
    edit_manifest(own_study, lambda table: table.assign(fold=table.index % 2))
    assert "has folds 1, 2" in cli.error(*fit, "data.split=official", "data.folds=3")


def test_the_release_and_its_unlisted_frames(reference):
    dataset = load_frame_set(DataConfig(root=str(reference / "crohnipi")))
    assert (len(dataset.frames), dataset.classes.names) == (3484, CROHN_CLASSES)
    assert dict(dataset.excluded) == {"not in the release's table": 14}
