import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from crohnlab import api
from crohnlab.errors import UserError
from crohnlab.gaze import read_study

P, Q = {"p.csv": "image,x,y\na,9,9\na,160,160"}, {"q.csv": "image,x,y\nb,9,9\nb,170,170"}


def test_importing_again_keeps_what_was_filled_in(imported):
    imported(P)
    Path("study/observers.csv").write_text("Participant;Group;Years\np;expert;12\n")
    Path("study/images.csv").write_text("image,label,width,height\na,AU,100,100\n")
    Path("study/study.yaml").write_text("pixels_per_degree: 20\nsigma_degrees: 2\n")
    Path("study/answers.csv").write_text(answers := "observer,image,label\np,a.png,N\n")

    assert imported(P | Q, pixels_per_degree=10) == {"a.png": [(10, 10)], "b.png": [(20, 20)]}
    assert Path("study/observers.csv").read_text() == "observer,group,Years\np,expert,12\nq,,\n"
    assert "Fill in the group of q." in imported.text
    Path("study/observers.csv").write_text(by_hand := "observer;group\np;expert\nq;novice\n")
    imported(P | Q, pixels_per_degree=10)
    assert Path("study/observers.csv").read_text() == by_hand
    assert Path("study/answers.csv").read_text() == answers
    images = read_study("study").images
    assert images[["label", "sigma"]].to_numpy().tolist() == [["AU", 20], ["", 20]]


def test_an_import_loses_no_gaze_and_no_edit_unless_told(imported):
    imported(P)
    with pytest.raises(UserError, match="the gaze of p, which these files lack"):
        imported(Q)
    with Path("study/fixations.csv").open("a") as file:
        file.write("p,a.png,1,1,\n")
    with pytest.raises(UserError, match="edited since"):
        imported(P)
    assert list(imported(Q, overwrite=True)) == ["b.png"]
    assert list(read_study("study").observers.index) == ["q"]


def test_an_import_leaves_another_folder_alone(imported):
    Path("study").mkdir()
    Path("study/images.csv").write_text("mine")
    with pytest.raises(UserError, match="holds other files"):
        imported(P)
    assert [path.name for path in Path("study").iterdir()] == ["images.csv"]


@pytest.mark.parametrize(
    ("verb", "out", "mine"),
    [
        ("score", "s.csv", "s.csv"),
        ("masks", ".", "manifest.csv"),
        ("masks", ".", "masks/stimulus001.png"),
        ("analyze", ".", "report.html"),
        ("analyze", ".", "tables.tex"),
    ],
)
def test_a_users_file_is_not_replaced(cli, study, tmp_path, verb, out, mine):
    (tmp_path / mine).parent.mkdir(exist_ok=True)
    (tmp_path / mine).write_text("mine")
    maps = ["--maps", study / "masks"] if verb == "analyze" else []
    assert "--overwrite" in cli.error("gaze", verb, study / "gaze", *maps, "--out", tmp_path / out)
    assert (tmp_path / mine).read_text() == "mine"


def test_scores_never_replace_the_studys_own_files(own_study):
    for name in ("answers.csv", "study.yaml"):
        with pytest.raises(UserError, match="overwrite the input"):
            api.gaze_score(own_study / "gaze", own_study / "gaze" / name, overwrite=True)


def test_another_groups_masks_replace_the_earlier_ones_whole(own_study, tmp_path):
    fixations = pd.read_csv(path := own_study / "gaze/fixations.csv")
    unseen = fixations["observer"].str.contains("novice") & (
        fixations["image"] == "stimulus001.jpg"
    )
    fixations[~unseen].to_csv(path, index=False)
    assert api.gaze_masks(path.parent, tmp_path / "m", group="expert")["masks"] == 16
    second = api.gaze_masks(path.parent, tmp_path / "m", group="novice")
    assert second["without_gaze"] == ["stimulus001.jpg"]
    assert len(list((tmp_path / "m/masks").glob("*.png"))) == second["masks"] == 15


def test_the_trackers_names_need_no_numpy():
    code = (
        "import sys; from crohnlab.gaze.trackers.registry import TRACKERS; "
        "assert 'eyelink' in TRACKERS and not {'numpy', 'pandas'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
