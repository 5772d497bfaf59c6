"""The tutorial's own scripts and commands, in order, on fewer and smaller frames."""

import re
import shlex
from pathlib import Path

import pandas as pd

from crohnlab.exam import ExamFolder
from crohnlab.review import Review
from crohnlab.review.changes import Conclude

PAGE = (Path(__file__).parents[1] / "docs/tutorial.md").read_text(encoding="utf-8")
SMALLER = {
    "synthesize": ["--frames", 5, "--size", 48, "--stimuli", 0],
    "fit": ["data.size=32", "trainer.max_epochs=1", "data.n_folds=2"],
    "export": ["--fold", 1],
}


def read_an_exam():
    """What the page has Ana do in the browser."""
    review = Review(ExamFolder(Path("exams/exam01")))
    (ana,) = review.store.readers()
    review.answer(ana, 32, 39, ["S"])
    review.change(ana, Conclude("lesions"))


def run_command(line, cli):
    _, verb, *words = shlex.split(line.replace("--cohort 6", "--cohort 2"), comments=True)
    if "# stops" in line:
        return cli.error(verb, *words)
    if "--assisted" in words:
        printed = cli.text(verb, *words, "--port", 0)
        read_an_exam()
        return printed
    return cli.text(verb, *words, *SMALLER.get(verb, []))


def test_the_tutorial_leads_to_a_paper_and_a_read_exam(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("crohnlab.review.server.serve", lambda _, listener: listener.close())
    printed = []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL):
        if language == "python":
            exec(block, {})
        elif language == "yaml":
            Path(block.split()[1]).write_text(block)
        else:
            printed += [" ".join(run_command(line, cli).split()) for line in block.splitlines()]

    _, question, old_split, by_patient, *_ = printed
    assert "data.manifest" in question
    assert "These folds leak" in old_split and "20 patients are in more than one fold" in old_split
    assert "These checks found no leak between known patients." in by_patient
    named = re.findall(r"`((?:hospital|runs|paper|per-lesion|reports|read-study)/[^`]*)`", PAGE)
    assert named and [path for path in named if not Path(path).exists()] == []
    characteristics = Path("paper/tables/characteristics.csv").read_text()
    assert "Centre: site1,10 (50%)" in characteristics and "CE001" not in characteristics
    (report,) = Path("reports").glob("*.html")
    assert "Stenosis" in report.read_text(encoding="utf-8")
    assert pd.read_csv("read-study/manifest.csv")["label"].tolist() == ["S"] * 8
