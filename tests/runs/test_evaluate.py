import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import rankdata


def write(path, labels, p_lesion, **columns):
    table = {"image": [f"{n:05d}" for n in range(len(labels))], "label": labels}
    pd.DataFrame(table | {"p_N": 1 - np.array(p_lesion), "p_lesion": p_lesion} | columns).to_csv(
        path, index=False
    )
    return path


def test_delong_equals_proc(cli, reference, tmp_path):
    asah = pd.read_csv(reference / "oracles/asah.csv")
    labels = asah["outcome"].map({"Good": "N", "Poor": "lesion"})
    a, b = (
        write(tmp_path / f"{n}.csv", labels, rankdata(asah[n]) / 200) for n in ("s100b", "ndka")
    )
    found = cli("evaluate", a, "--against", b)
    assert [*found["binary"]["auroc"].values()] == pytest.approx(
        [0.73136856, 0.63011821, 0.83261892], abs=1e-6
    )
    assert found["comparison"]["delong"] == pytest.approx(
        {"z": 1.39077003, "p": 0.16429518}, abs=1e-6
    )
    assert [*cli("evaluate", b)["binary"]["auroc"].values()] == pytest.approx(
        [0.61195799, 0.501245, 0.72267099], abs=1e-6
    )
    assert "two fitted models" in found["comparison"]["notes"][-1]


def test_an_undefined_metric_is_null(cli, tmp_path):
    found = cli("evaluate", write(tmp_path / "p.csv", ["N"] * 6, [0.1] * 6))
    assert [found["binary"][name]["value"] for name in ("sensitivity", "f1", "auroc")] == [None] * 3
    assert (
        found["binary"]["specificity"]["value"]
        == found["multiclass"]["balanced_accuracy"]["value"]
        == 1
    )
    assert "undefined" in cli.text("evaluate", tmp_path / "p.csv")


def test_the_threshold_rule_and_the_thesis_rule(cli, tmp_path):
    (tmp_path / "p.csv").write_text("image,label,p_NP,p_UA,p_S\na,AU,0.4,0.3,0.3\nb,N,0.9,0.1,0")

    def accuracy(*options):
        return cli("evaluate", tmp_path / "p.csv", *options)["binary"]["accuracy"]["value"]

    assert (accuracy(), accuracy("--top-class"), accuracy("--threshold", 0.1)) == (1, 0.5, 0.5)


def test_any_classes_and_a_spreadsheets_spelling(cli, tmp_path):
    (tmp_path / "p.csv").write_text(
        "Results\n\nIMAGE;Label;P_NA;P_OK\n00130;NA;0,8;0,2\n0130;ok;0,3;0,7\n"
    )
    assert cli("evaluate", tmp_path / "p.csv")["binary"] is None
    found = cli("evaluate", tmp_path / "p.csv", "--negative", "NA")
    assert (found["n"], found["binary"]["accuracy"]["value"]) == (2, 1)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("a,N,2.5,-1.5", "not a probability"),
        ("a,N,0.2,0.2", "do not sum to 1"),
        ("a,N,1,0\na,N,1,0", "predicted twice"),
        ("a,polyp,1,0", "not a known class"),
        ("a,N,,", "not a number"),
    ],
)
def test_bad_predictions(cli, tmp_path, rows, expected):
    (tmp_path / "p.csv").write_text(f"image,label,p_N,p_lesion\n{rows}\n")
    assert expected in cli.error("evaluate", tmp_path / "p.csv")


def test_groups_widen_intervals_and_rule_out_tests_for_independent_frames(cli, tmp_path):
    patient = np.arange(200) // 20
    labels, scores = (
        ["N", "S"] * 100,
        np.where((np.arange(200) % 2 == 1) == (patient > 2), 0.9, 0.1),
    )
    alone, grouped = (
        write(tmp_path / "a.csv", labels, scores),
        write(tmp_path / "b.csv", labels, scores, patient=patient),
    )
    assert (
        cli("evaluate", grouped)["binary"]["accuracy"]["low"]
        < 0.5
        < cli("evaluate", alone)["binary"]["accuracy"]["low"]
    )
    comparison = cli("evaluate", alone, "--against", grouped)["comparison"]
    assert comparison["mcnemar"] is comparison["delong"] is None
    assert comparison["binary"]["accuracy"]["p"] == 1
    assert "same labels" in cli.error(
        "evaluate", alone, "--against", write(tmp_path / "c.csv", labels[::-1], scores)
    )


def test_a_run_by_site_and_its_operating_point_comes_from_validation(cli, run):
    found = cli("evaluate", run, "--by", "Site", "--sensitivity", 1)
    assert {site: one["n"] for site, one in found["by"].items()} == {"site1": 90, "site2": 90}
    assert found["binary"] == cli("evaluate", run / "predictions.csv")["binary"]
    held = pd.read_csv(run / "fold2/validation.csv").query("label != 'N'")
    assert found["operating_point"]["thresholds"]["2"] == pytest.approx(1 - held["p_N"].max())
    assert "Did you mean 'site'" in cli.error("evaluate", run, "--by", "sites")
    suspects = pd.read_csv(run / "label_errors.csv")
    assert suspects["label_probability"].is_monotonic_increasing
    assert len(suspects) == round(180 * (1 - found["multiclass"]["accuracy"]["value"]))


def test_evaluate_never_imports_torch(run):
    script = (
        "import sys; from crohnlab.cli.main import main;"
        f"assert main(['evaluate', '{run}']) == 0; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_outside_data_is_mapped_and_its_overlap_left_out(cli, run, study, tmp_path):
    other = tmp_path / "other"
    cli(
        "synthesize",
        other,
        "--patients",
        6,
        "--frames",
        10,
        "--size",
        64,
        "--seed",
        1,
        "--stimuli",
        0,
    )
    shutil.copy(study / "images/00001.jpg", other / "images/00001.jpg")
    Image.open(study / "images/00002.jpg").rotate(90).save(other / "images/00002.jpg")
    table = pd.read_csv(other / "manifest.csv")
    table["label"] = np.where(table["label"] == "N", "Clean", "Ulcer")
    table.loc[2, "patient"], table.loc[3, "label"] = "SYNTHETIC0-p001", "Pylorus"
    table.to_csv(other / "manifest.csv", index=False)
    assert "labels that the model lacks" in cli.error("evaluate", run, "--data", other)
    found = cli(
        "evaluate", run, "--data", other, "--map", "clean=N", "Ulcer=lesion", "Pylorus=skip"
    )
    assert found["n"] == 56
    assert [
        found["overlap"][cause] for cause in ("same file", "near-duplicate", "same patient")
    ] == [[f"images/0000{n}.jpg"] for n in (1, 2, 3)]
    assert "overlaps the training data" in cli.error("evaluate", run, "--data", study)
    assert "frozen" in cli.error("evaluate", run, "--data", other, "--threshold", 0.3)


def test_names_stay_text_in_the_report(cli, own_study, tmp_path):
    table = pd.read_csv(own_study / "manifest.csv")
    table["label"] = np.where(table["label"] == "N", "<script>x</script>", "=$\\bad{$")
    table.to_csv(own_study / "manifest.csv", index=False)
    cli(
        "fit",
        "--config",
        "demo",
        "data.size=32",
        "trainer.max_epochs=1",
        "data.folds=1",
        f"data.root={own_study}",
        f"out={tmp_path / 'run'}",
    )
    (tmp_path / "run/report.html").unlink()
    cli("report", tmp_path / "run")
    assert "<script" not in (tmp_path / "run/report.html").read_text()
    assert ",=" not in (tmp_path / "run/predictions.csv").read_text()
