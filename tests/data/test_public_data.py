"""Public data sets as they are downloaded, with the settings that the manual gives."""

import pandas as pd
import pytest

from crohnlab import api
from crohnlab.errors import UserError


def test_kvasir_capsule(reference):
    manifest = f"data.manifest={reference / 'kvasir/metadata.csv'}"
    result = api.audit("quick", manifest, "data.labels=finding_class")
    rows = pd.read_csv(reference / "kvasir/metadata.csv", sep=";")
    assert result["frames"] + sum(result["excluded"].values()) == rows["filename"].nunique()
    assert (result["groups"], result["verdict"]) == (43, "no leak between known patients")


def test_hyperkvasir(reference):
    manifest = f"data.manifest={reference / 'public-tables/hyperkvasir_2_fold_split.csv'}"
    result = api.audit("quick", manifest, "data.labels=class-name", "data.folds_by=split-index")
    assert (result["frames"], len(result["classes"])) == (10_662, 23)
    assert (result["fold_names"], result["verdict"]) == ({1: "0", 2: "1"}, "cannot tell")


def test_capsule_vision(reference):
    manifest = f"data.manifest={reference / 'public-tables/capsule_vision_validation.xlsx'}"
    with pytest.raises(UserError, match="part of the file names"):
        api.audit("quick", manifest)
    result = api.audit(
        "quick", manifest, "data.pattern=KVASIR/{video}_{frame}.jpg", "data.ids=some"
    )
    assert (result["frames"], len(result["classes"])) == (16_132, 10)
    assert (result["shared_videos"], result["verdict"]) == ([], "cannot tell")


def test_wcebleedgen(reference, tmp_path):
    settings = [f"data.root={reference / 'wcebleedgen'}", "data.boxes=boxes.csv"]
    result = api.audit("quick", *settings, "data.negative=non-bleeding", out=tmp_path / "s.csv")
    splits = pd.read_csv(tmp_path / "s.csv")
    assert (len(splits), splits["mask"].count(), result["verdict"]) == (2618, 1295, "cannot tell")
    bleeding = splits.loc[splits["label"] == "bleeding", "fold"]
    assert (bleeding.diff() != 0).sum() < 40  # a random order would change fold a thousand times
    assert bleeding[207:229].nunique() == 1  # one small lesion, seen from further and further away
    assert bleeding[207:511].nunique() == 1  # one long bleed, with jolts
    assert bleeding[1008:1219].nunique() == 1  # one site, seen at length
    assert splits["fold"].value_counts().min() > 400
