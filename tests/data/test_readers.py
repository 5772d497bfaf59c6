import numpy as np
import pandas as pd
import pytest

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.frame_set import load_frame_set
from crohnlab.data.groups import find_groups
from crohnlab.data.readers.label_versions import label_versions
from crohnlab.data.readers.readings import read_readings
from crohnlab.data.splits import make_splits
from crohnlab.synthetic.frames import LESIONS
from crohnlab.synthetic.readers import simulate_readings
from crohnlab.synthetic.study import SHARES

WIDE = """image,selector,a,b,c,consensus
unanimous,E,E,e,E,
several,N,E;U+10,U>10,N,S
split,N,N,O,AU,O
tied,N,N,E,,N
doubted,inconclusive,NC,NC,S,inconclusive
unsettled,N,N,N,E,
"""


def test_the_rules_of_each_phase(tmp_path):
    (tmp_path / "r.csv").write_text(WIDE)
    versions = label_versions(read_readings(tmp_path / "r.csv"))
    assert versions.filter(like="phase").T.to_dict("list") == {
        "unanimous": ["E", "E", "E"],
        "several": ["N", "U>10", "S"],
        "split": ["N", "AU", "O"],
        "tied": ["N", "inconclusive", "N"],
        "doubted": ["inconclusive"] * 3,
        "unsettled": ["N", "N", ""],
    }
    assert versions.loc["several", ["soft_N", "soft_U>10"]].tolist() == pytest.approx(
        [1 / 3, 2 / 3]
    )


def test_undecided_frames_leave_every_version_unless_kept(cli, tmp_path):
    (tmp_path / "r.csv").write_text(WIDE)
    labels = ["labels", tmp_path / "r.csv", "--out", tmp_path / "l.csv"]
    assert (cli(*labels)["items"], cli(*labels, "--keep-inconclusive")["items"]) == (3, 6)
    assert "overwrite" in cli.error("labels", tmp_path / "r.csv", "--out", tmp_path / "r.csv")


def test_versions_share_their_frames_and_folds(study):
    splits, targets = [], {}
    for labels, task in [
        ("phase1", "binary"),
        ("2", "binary"),
        ("consensus", "multiclass"),
        ("soft", "binary"),
    ]:
        data = DataConfig(root=str(study), labels=labels, task=task)
        dataset = load_frame_set(data)
        splits.append(make_splits(dataset, find_groups(dataset, data), data))
        targets[labels] = dataset.targets()
    columns = ["image", "fold", "validation_in"]
    assert all(one[columns].equals(splits[0][columns]) for one in splits)
    assert (splits[0]["label"] != splits[1]["label"]).any()
    assert (targets["soft"].argmax(axis=1) == targets["2"].argmax(axis=1)).all()
    assert np.isclose(targets["soft"], 1 / 3).any()
    kept = load_frame_set(DataConfig(root=str(study), labels="phase3", keep_inconclusive=True))
    assert len(kept.frames) > len(splits[0])


def test_the_release_has_only_the_consensus(cli, reference):
    root = reference / "crohnipi"
    assert "has only the consensus label" in cli.error(
        "fit", "--config", "quick", f"data.root={root}", "data.labels=phase1"
    )
    assert len(load_frame_set(DataConfig(root=str(root), labels="phase3")).frames) == 3484


def test_kappas_equal_the_published_ones(cli, reference):
    found = cli("agreement", reference / "oracles/anaesthesia.csv", "--negative", 1)
    assert (found["items"], found["readers"], found["concordant"]) == (45, 5, 21)
    recoded, pair = found["codings"]["lesion or normal"], found["pairs"][0]
    kappas = [found["fleiss_kappa"], recoded["fleiss_kappa"], pair["kappa"], pair["weighted_kappa"]]
    assert [one["value"] for one in kappas] == pytest.approx(
        [0.58243534, 0.79900926, 0.5404814, 0.80138714], abs=1e-6
    )
    assert recoded["concordant"] == 35


def test_assisted_readings_do_not_count_and_readers_may_skip_frames(cli, tmp_path):
    rows = [
        "1,A,cat,",
        "1,b,cat,blind",
        "1,c,dog,Assisted",
        "2,a,dog,",
        "2,c,dog,",
        "3,b,cat,",
        "4,b,cat,",
        "4,c,dog,",
    ]
    (tmp_path / "r.csv").write_text("\n".join(["image,reader,label,mode", *rows]))
    found = cli("agreement", tmp_path / "r.csv")
    assert [
        found[key] for key in ("items", "readers", "concordant", "read_once", "assisted_left_out")
    ] == [3, 3, 2, 1, 1]
    assert (found["discordant"], found["pairs"][0]["weighted_kappa"]) == (["4"], None)
    assert found["fleiss_kappa"]["value"] == pytest.approx(1 / 3)


def test_simulated_readers_agree_like_the_thesiss(cli, tmp_path):
    rng = np.random.default_rng(0)
    frames = pd.DataFrame(
        {"image": range(4000), "label": rng.choice(["N", *LESIONS], 4000, p=SHARES), "patient": "p"}
    )
    simulate_readings(frames, rng).to_csv(tmp_path / "r.csv", index=False)
    codings = cli("agreement", tmp_path / "r.csv")["codings"].values()
    assert [one["fleiss_kappa"]["value"] for one in codings] == pytest.approx(
        [0.79, 0.68, 0.57], abs=0.03
    )
