"""Columns that answer as readers do, and are a reference, a model or a reader in another coding."""

import re

import numpy as np
import pandas as pd
import pytest

from crohnlab import api
from crohnlab.config.data_settings import DataConfig
from crohnlab.data.frame_set import read_frame_set
from crohnlab.data.layouts import read_layout
from crohnlab.errors import UserError

NAMES = ["Dupont", "Martin", "Le Gall"]


def panel(names):
    """200 frames, on a tenth of which each column errs."""
    rng = np.random.default_rng(0)
    truth = rng.random(200) < 0.4
    answers = {n: np.where(truth ^ (rng.random(200) < 0.1), "lesion", "normal") for n in names}
    return pd.DataFrame({"image": [f"{row}.png" for row in range(200)], **answers})


@pytest.mark.parametrize(
    "names", [[*NAMES, "Gold standard"], [*NAMES, "ResNet50"], ["Dr A", "Dr B", "Dr C", "Histo"]]
)
def test_a_column_named_unlike_a_reader_is_asked_about(names):
    with pytest.raises(UserError, match=f"the column {names[-1]} may or may not"):
        api.agreement(panel(names))
    chosen, alone = api.agreement(panel(names), readers=names[:3]), api.agreement(panel(names[:3]))
    assert chosen["fleiss_kappa"] == alone["fleiss_kappa"]


@pytest.mark.parametrize(
    "names", [[*NAMES, "Annet"], ["R1", "R2", "R3", "consensus"], ["model 1", "model 2"]]
)
def test_readers_alone_raise_no_question(names):
    assert api.agreement(panel(names))["readers"] == len(set(names) - {"consensus"})


def test_the_readers_own_majority_is_asked_about():
    table = panel(NAMES)
    with pytest.raises(UserError, match="the column Retenu may or may not"):
        api.agreement(table.assign(Retenu=table[NAMES].mode(axis=1)[0]))


def test_a_reader_in_another_coding_is_asked_about():
    table = panel([*NAMES, "Petit"])
    with pytest.raises(UserError, match="the column Petit may or may not"):
        api.agreement(table.assign(Petit=(table["Petit"] == "lesion").astype(int)))


def test_fit_takes_the_setting_that_is_printed(tmp_path):
    table = panel([*NAMES, "CNN"])
    table.to_csv(tmp_path / "readings.csv", index=False)
    table[["image"]].assign(patient=table.index // 10).to_csv(
        tmp_path / "manifest.csv", index=False
    )
    settings = [f"data.root={tmp_path}", "data.labels=phase2"]
    with pytest.raises(UserError) as error:
        api.audit("demo", *settings)
    offered = re.search(r"'(data\.readers=.+)'", str(error.value))[1]
    counts = api.audit("demo", *settings, offered)["classes"]
    assert counts["lesion"]["frames"] == ((table[NAMES] == "lesion").sum(axis=1) >= 2).sum()

    # A stored run of format 1 counted the fourth column, and must find its labels unchanged.
    data = DataConfig(root=str(tmp_path), labels="phase2")
    labels = read_frame_set(data, read_layout(data, as_format_1=True)).frames["label"]
    assert (labels == "lesion").sum() == ((table == "lesion").sum(axis=1) >= 3).sum()
