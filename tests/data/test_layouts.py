"""Data as it is downloaded: every file, folder, column and label is used, or counted."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from crohnlab import api
from crohnlab.config.data_settings import DataConfig
from crohnlab.data.classes import Classes, infer_classes
from crohnlab.data.frame_set import load_frame_set
from crohnlab.data.groups import find_groups
from crohnlab.data.masks import read_masks
from crohnlab.data.names import match_names
from crohnlab.data.outside import load_outside
from crohnlab.data.splits import make_splits
from crohnlab.errors import UserError
from crohnlab.runs.two_way import TwoWay

LABELS = ("Normal", "Ulcer")


def load(root, **settings):
    return load_frame_set(DataConfig(root=str(root), **settings))


@pytest.mark.parametrize("layout", ["{split}/{label}/A/{n}.png", "{label}/{split}/{n}.png"])
@pytest.mark.parametrize("splits", [("training", "validation"), ("Train set", "Testing")])
def test_split_folders_are_folds_and_not_classes(audit, root, frames, layout, splits):
    names = [layout.format(split=s, label=c, n=n) for s in splits for c in LABELS for n in range(4)]
    frames(root, names)
    result = audit("data.split=official")
    assert result.counts == {"Normal": 8, "Ulcer": 8}
    assert result["fold_names"] == {1: splits[1], 2: splits[0]}


def test_folders_of_unknown_meaning_are_not_taken_as_classes(audit, root, frames):
    frames(root, [f"s{p}/{label}/{n}.png" for p in range(6) for label in LABELS for n in range(2)])
    with pytest.raises(UserError, match=r"\{patient\}/\{label\}/\*"):
        audit()
    with pytest.raises(UserError, match=r"has no \{label\}"):
        audit("data.pattern={patient}/*/*")
    with pytest.raises(UserError, match="folders within folders"):
        audit("data.ids=none")
    with pytest.raises(UserError, match="says nothing of the folders above"):
        audit("data.pattern={label}/*")
    assert audit("data.pattern={patient}/{label}/*")["groups"] == 6


def test_patients_with_one_class_each_are_not_classes(audit, root, frames):
    frames(root, [f"00{p}/{'ab'[p % 2]}/{n}.png" for p in range(6) for n in range(2)])
    with pytest.raises(UserError, match=r"with 'data.pattern=\{patient\}/\{label\}/\*'"):
        audit()
    (root / "diagnoses.csv").write_text("case,diagnosis\n2,a\n3,b\n")
    with pytest.raises(UserError, match=r"diagnoses\.csv names the frames or their folders"):
        audit()


def test_patients_folders_beside_a_label_sheet(audit, root, frames):
    rows = [(f"{n}.png", LABELS[n % 2], f"P{p}") for p in range(6) for n in range(4)]
    frames(root, [f"{patient}/{name}" for name, _, patient in rows])
    pd.DataFrame(rows, columns=["image", "label", "patient"]).to_csv(root / "a.csv", index=False)
    with pytest.raises(UserError, match=r"a\.csv names the frames"):
        audit()
    splits = audit("data.manifest=a.csv").splits
    assert splits["image"].tolist() == [f"{patient}/{name}" for name, _, patient in rows]


@pytest.mark.parametrize(
    ("frame", "mask"),
    [
        ("{label}/Images/img- ({n}).png", "{label}/Annotations/ann- ({n}).png"),
        ("{label}/{n}.png", "{label}/outlines/{n}.png"),
        ("{label}/a ({n}).png", "{label}/a ({n})_mask.png"),
        ("images/{label}/{n}.png", "masks/{label}/{n}.png"),
    ],
)
def test_masks_among_the_frames_are_masks(root, frames, frame, mask):
    for label in LABELS:
        for n in range(6):
            frames(root, [frame.format(label=label, n=n)])
            pixels = np.zeros((32, 32), np.uint8)
            pixels[: 4 + n, :8] = 255 if label == "Ulcer" else 0
            (path := root / mask.format(label=label, n=n)).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(path)
    frame_set = load(root)
    assert dict(frame_set.excluded) == {"masks, not frames": 12}
    areas = (read_masks(frame_set, 32) > 127).sum(axis=(1, 2))
    assert areas.tolist() == [0] * 6 + [8 * (4 + n) for n in range(6)]


def test_a_table_with_names_of_its_own(audit, root):
    names = [f"f{row}.jpg" for row in range(40)]
    table = pd.DataFrame(
        {"file-name": names, "class-name": LABELS * 20, "split-index": [0, 1] * 20}
    )
    table.to_csv(root / "manifest.csv", sep=";", index=False)
    assert audit("data.labels=class-name").counts == {"Normal": 20, "Ulcer": 20}
    paths = [f"validation\\{label}\\A\\{name}" for name, label, _ in table.to_numpy()]
    one_hot = {"image_path": paths, "Dataset": "A", "Normal": [1, 0] * 20, "Ulcer": [0, 1] * 20}
    splits = audit(table=pd.DataFrame(one_hot)).splits
    assert (splits["image"].str.split("/").str[1] == splits["label"]).all() and len(splits) == 40
    with pytest.raises(UserError, match="row 41: Ulcer 'yes' is neither"):
        audit(table=pd.DataFrame(one_hot | {"Ulcer": [*one_hot["Ulcer"][:-1], "yes"]}))
    with pytest.raises(UserError, match=r"data\.columns\.image"):
        audit(table=pd.DataFrame({"key": range(40), "label": LABELS * 20}))
    assert audit("data.columns.image=key")["frames"] == 40


def test_a_frame_on_several_rows_and_several_findings_in_a_cell(root, frames, cohort):
    frames(root, cohort["image"])
    table = cohort.assign(label=["N", "E; U+10", "S,AU", "O + N"] * 12, x1=3)
    extra = table.iloc[[0, 1]].assign(label=["E", "U>10"], x1=20)
    pd.concat([table, extra]).to_csv(root / "manifest.csv", index=False)
    labels = load(root).frames["label"].tolist()
    assert labels == ["E", "U>10", "S", "O"] + ["N", "U>10", "S", "O"] * 11


def test_lesions_with_no_order_are_not_ranked_by_a_guess(root, frames, cohort):
    frames(root, cohort["image"])
    cohort.assign(label=["normal", "ulcer", "polyp", "ulcer, polyp"] * 12).to_csv(
        root / "manifest.csv", index=False
    )
    with pytest.raises(UserError, match="12 frames have several lesions"):
        load(root)
    assert load(root, classes=["normal", "ulcer", "polyp"]).frames["label"].iloc[3] == "polyp"


@pytest.mark.parametrize(
    ("entries", "counts"),
    [
        (["Pylorus=skip"], [12, 24]),
        (["pylorus=normal"], [24, 24]),
        (["Ulcer=lesion", "*=skip"], [12, 12]),
        (["*=lesion"], [12, 36]),
    ],
)
def test_landmarks_are_lesions_only_on_the_users_word(audit, cohort, entries, counts):
    table = cohort.assign(label=["Normal", "Pylorus", "Ulcer", "Erosion"] * 12)
    with pytest.raises(UserError, match="as lesions: Erosion, Pylorus, Ulcer"):
        audit("data.task=binary", table=table)
    with pytest.raises(UserError, match="as lesions: Erosion, Pylorus"):
        audit("data.task=binary", "data.map.Ulcer=lesion")
    result = audit("data.task=binary", *(f"data.map.{entry}" for entry in entries))
    assert result.counts == dict(zip(["Normal", "lesion"], counts, strict=True))
    assert result["frames"] + sum(result["excluded"].values()) == 48


def test_a_map_merges_classes_and_a_slip_in_it_is_refused(audit, cohort):
    table = cohort.assign(label=["Normal", "Pylorus", "Ulcer", "Erosion"] * 12)
    assert audit("data.map.Erosion=Ulcer", table=table).counts["Ulcer"] == 24
    with pytest.raises(UserError, match="Did you mean 'Pylorus'"):
        audit("data.map.Pilorus=skip")


def test_na_is_no_lesion_and_nc_may_be_a_class(audit, cohort):
    with pytest.raises(UserError, match=r"data\.map\.NA=skip"):
        audit("data.task=binary", table=cohort.assign(label=["NA", "ulcer", "normal"] * 16))
    assert audit("data.task=binary", "data.map.NA=skip").counts == {"normal": 16, "ulcer": 16}
    assert audit("data.map.NA=NA").counts["NA"] == 16
    assert audit(table=cohort.assign(label=["NC", "CD", "UC"] * 16))["frames"] == 48
    crohn = audit(table=cohort.assign(label=["NC", "NP", "UA"] * 16))
    assert crohn["excluded"] == {"inconclusive": 16}


def test_two_way_figures_are_named_for_what_they_set_against_normal():
    assert TwoWay.of(infer_classes(["N", "AU", "S"])).lesions
    assert not TwoWay.of(infer_classes(["normal", "Ulcer", "Pylorus"])).lesions


def test_readings_of_another_folder_label_nothing(audit, root, cohort):
    readings = pd.concat([cohort.assign(reader=reader) for reader in "AB"])
    elsewhere = readings.assign(image=readings["image"].str.replace("i/", "other/"))
    elsewhere.to_csv(root / "readings.csv", index=False)
    with pytest.raises(UserError, match="different folders"):
        audit("data.labels=phase2", table=cohort)
    bare = readings.assign(image=readings["image"].str[2:5])
    bare.to_csv(root / "readings.csv", index=False)
    assert audit("data.labels=phase2", "data.map.ulcer=sore").counts == {"normal": 24, "sore": 24}


def test_a_name_that_could_mean_two_frames_matches_neither():
    ours = pd.Series(["a/1.png", "b/1.png", "a/2.png", "x/b/3.png"])
    assert match_names(ours, pd.Series(["1.png", "2.JPG", "b/3"])).tolist() == [-1, -1, 1, 2]


@pytest.mark.parametrize(
    "box",
    [
        {"cx": 0.25, "cy": 0.5, "w": 0.25, "h": 0.5},
        {"x_min": 4, "y_min": 8, "x_max": 12, "y_max": 24},
        {"x": 4, "y": 8, "w": 8, "h": 16},
        {"left": 4, "top": 8, "width": 8, "height": 16},
        {"x1": 4, "y1": 8, "x2": 12, "y2": 8, "x3": 12, "y3": 24, "x4": 4, "y4": 24},
    ],
)
def test_boxes_serve_as_masks(root, frames, cohort, box):
    frames(root, cohort["image"])
    cohort.to_csv(root / "manifest.csv", index=False)
    pd.DataFrame({"image": ["001.png", "lost.png"], **box}).to_csv(root / "b.csv", index=False)
    frame_set = load(root, boxes=str(root / "b.csv"))
    expected = np.zeros((48, 32, 32))
    expected[1, 8:24, 4:12] = 255
    assert (read_masks(frame_set, 32) == expected).all()
    assert "lost.png" in " ".join(frame_set.notes)


def test_boxes_in_two_units_are_refused(root, frames, cohort):
    frames(root, cohort["image"])
    cohort.assign(cx=[0.5] * 47 + [16], cy=0.5, w=0.2, h=0.2).to_csv(root / "manifest.csv")
    with pytest.raises(UserError, match=r"row 49: .* other units"):
        load(root, boxes=str(root / "manifest.csv"))


def test_outside_labels_are_put_in_the_models_classes(root, frames, cohort):
    frames(root, cohort["image"])
    table = cohort.assign(label=["normal", "Ulcer", "Pylorus", "stenosis"] * 12)
    table.to_csv(root / "manifest.csv", index=False)
    model = Classes(("N", "AU", "S"), "N")
    with pytest.raises(UserError, match="model lacks: Pylorus, Ulcer"):
        load_outside(model, DataConfig(root=str(root)))
    for target, labels in (("AU", ["N", "AU", "S"]), ("lesion", ["N", "lesion", "lesion"])):
        data = DataConfig(root=str(root), map={"ulcer": target, "Pylorus": "skip"})
        assert load_outside(model, data).frames["label"].tolist() == labels * 12


def test_audit_replaces_only_its_own_files(audit, root, cohort, tmp_path):
    audit(table=cohort)
    assert audit("data.n_folds=3").splits["fold"].nunique() == 3
    (tmp_path / "splits.html").write_text("mine")
    with pytest.raises(UserError, match="--overwrite"):
        audit()
    assert audit(overwrite=True)["frames"] == 48
    with pytest.raises(UserError, match="overwrite the input"):
        api.audit("demo", f"data.root={root}", out=root / "manifest.csv", overwrite=True)


def test_a_manifest_over_the_limit_is_refused(audit, cohort, monkeypatch):
    monkeypatch.setattr("crohnlab.data.columns.MAX_FRAMES", 40)
    with pytest.raises(UserError, match="over the limit of 40"):
        audit(table=cohort)


LAYOUTS = {
    "{label}/{patient}/{n}": "{label}/{patient}/*",
    "{patient}/{label}/{n}": "{patient}/{label}/*",
    "{split}/{label}/{patient}_{n}": "{patient}_{frame}.*",
    "{split}/{patient}/{label}-{n}": "{patient}/{label}-{frame}.*",
}
FRAMES = st.lists(
    st.fixed_dictionaries(
        {
            "patient": st.sampled_from(["1", "001", "2", "p3", "P03", "4", "x"]),
            "label": st.sampled_from(["normal", "ulcer", "Pylorus", "inconclusive"]),
            "split": st.sampled_from(["train", "test"]),
            "suffix": st.sampled_from([".png", ".JPG", ".jfif", ".gif"]),
            "listed": st.integers(0, 2),
        }
    ),
    max_size=12,
)


@given(FRAMES, st.sampled_from(list(LAYOUTS)), st.booleans(), st.sampled_from(["", "archive/"]))
def test_every_frame_on_disk_is_used_or_counted(frames, drawn, layout, has_manifest, wrapper):
    sound = {"split": "train", "suffix": ".png", "listed": 1}
    rows = [
        {"patient": patient, "label": label, **sound, "split": split}
        for patient, split in zip("1246", ["train", "test"] * 2, strict=True)
        for label in ("normal", "ulcer", "Pylorus")
    ]
    table = pd.DataFrame([*rows, *drawn])
    table["image"] = [
        wrapper + layout.format(n=n, **row) + row.suffix for n, row in table.iterrows()
    ]
    with tempfile.TemporaryDirectory() as folder:
        frames(Path(folder), table["image"])
        if has_manifest:
            listed = table.loc[table.index.repeat(table["listed"]), ["image", "label", "patient"]]
            listed.to_csv(Path(folder, "manifest.csv"), index=False)
        pattern = None if has_manifest else LAYOUTS[layout]
        data = DataConfig(folder, pattern=pattern, map={"Pylorus": "skip"}, n_folds=3, validation=0)
        frame_set = load_frame_set(data)
        splits = make_splits(frame_set, find_groups(frame_set, data), data)
    assert len(splits) + sum(frame_set.excluded.values()) == len(table)
    truth = table.set_index("image").loc[splits["image"]]
    assert truth["label"].tolist() == splits["label"].tolist()
    patients = truth["patient"].str.lower().str.replace("0", "").to_numpy()
    assert (splits["fold"].groupby(patients).nunique() == 1).all()
