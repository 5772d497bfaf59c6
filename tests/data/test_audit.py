import shutil

import pandas as pd
import pytest
from PIL import Image

from crohnlab.data import similarity


def test_planted_leaks_are_found_and_pictured(cli, own_study, tmp_path):
    table = pd.read_csv(own_study / "manifest.csv")
    table["fold"] = 1 + (table.index >= 100)
    table.loc[[0, 179], "label"] = ["N", "S"]
    table.to_csv(own_study / "manifest.csv", index=False)
    shutil.copy(own_study / "images/00001.jpg", own_study / "images/00180.jpg")
    Image.open(own_study / "images/00002.jpg").rotate(270).save(own_study / "images/00179.jpg")
    audit = ["audit", "--config", "demo", f"data.root={own_study}", "data.split=official"]
    found = cli(*audit, "--out", tmp_path / "splits.csv")
    assert found["shared_patients"] == ["synthetic0-p007"]
    assert (found["shared_files"], found["near_duplicates"]["across_folds"]) == (1, 2)
    assert found["two_labels"][0]["labels"] == ["N", "S"]
    assert (tmp_path / "splits.html").read_text().count("image/jpeg") == 2
    assert cli(*audit, "--tables-only")["near_duplicates"] is None


def test_a_clean_study_has_no_leak_and_fit_uses_the_same_splits(cli, tiny, run, tmp_path):
    assert cli("audit", *tiny, "--out", tmp_path / "s.csv")["leaks"] == []
    assert (tmp_path / "s.csv").read_text() == (run / "splits.csv").read_text()


def test_crohnipis_official_folds_leak_and_its_grouped_folds_do_not(cli, reference, monkeypatch):
    search, found = similarity.similar_pairs, []

    def search_once(frames):
        """Both audits compare the same frames, which takes most of their time."""
        if not found:
            found.append(search(frames))
        return found[0]

    monkeypatch.setattr(similarity, "similar_pairs", search_once)
    audit = ["audit", "--config", "quick", f"data.root={reference / 'crohnipi'}"]
    official, grouped = cli(*audit, "data.split=official"), cli(*audit)
    assert official["neighbour_baseline"]["binary_accuracy"] == pytest.approx(0.925, abs=5e-4)
    assert len(official["leaks"]) == 2
    assert grouped["neighbour_baseline"]["binary_accuracy"] <= 0.7
    assert grouped["neighbour_baseline"]["share_near_another_fold"] <= 0.1
    assert grouped["leaks"] == []


def test_kvasirs_shared_videos_and_double_labels(cli, reference):
    found = cli(
        "audit",
        "--config",
        "quick",
        f"data.manifest={reference / 'kvasir/manifest.csv'}",
        "data.split=official",
    )
    assert (len(found["shared_videos"]), len(found["two_labels"])) == (7, 8)


def test_busis_near_duplicates_from_the_pixels(cli, reference):
    groups = pd.read_csv(reference / "busi/manifest.csv", index_col="image")["group"]
    found = cli("audit", "--config", "quick", f"data.root={reference / 'busi'}")["near_duplicates"]
    known = [set(rows.index) for _, rows in groups.groupby(groups) if len(rows) > 1]
    recalled = sum(any(group <= set(ours) for ours in found["sets"]) for group in known)
    related = sum(groups[pair["images"]].nunique() == 1 for pair in found["worst"])
    assert recalled / len(known) >= 0.85
    assert related / found["pairs"] >= 0.95
