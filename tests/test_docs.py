import json
import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from PIL import Image

from crohnlab.cli.main import parse
from crohnlab.config.loading import load_recipe
from crohnlab.config.schema import Config
from crohnlab.config.settings import flatten
from crohnlab.exam.folder import ExamFolder
from crohnlab.files.plain import to_json
from crohnlab.review.session import Review

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}


def test_every_setting_is_documented():
    text = " ".join(text for path, text in PAGES.items() if path.name != "reference.md")
    assert [
        key
        for key in flatten(Config())
        if key not in text and f"`{key.split('.')[-1]}`" not in text
    ] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for path, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = path.parent / name if name else path
            assert target.exists(), (path, name)
            assert not anchor or anchor in anchors(target), (path, name, anchor)


def commands(text):
    """Each crohnlab command of a page's shell blocks, without its optional parts."""
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).replace("\\\n", " ")
    found = re.findall(
        r"(?:^|&& )(?:python -m )?crohnlab (.+?)(?= \[| &&| +#|$)", lines, re.MULTILINE
    )
    return [shlex.split(command) for command in found]


ELSEWHERE = {"--slurm", "dashboard", "fetch", "import"}
FEWER = {"--patients": "12", "--frames": "15"}
TINY = ["data.size=32", "model.pretrained=false", "trainer.max_epochs=1", "data.n_folds=2"]


@pytest.fixture
def desk(learned, exported, study, tmp_path, monkeypatch):
    """A working folder in which the manual's placeholders exist."""
    monkeypatch.chdir(tmp_path)
    for name in ("RUN", "OTHER", "RUN_OR_CSV"):
        shutil.copytree(learned / "run", name)
    links = {
        **dict.fromkeys(("PATH", "CUB", "cifar"), study),
        **dict.fromkeys(("STUDY", "study"), study / "gaze"),
        "IMAGES": study / "gaze/stimuli",
        "MASKS": study / "masks",
        "VIDEO": learned / "study/exam.mpg",
        "readings.csv": study / "readings.csv",
    }
    for name, target in links.items():
        Path(name).symlink_to(target)


def shrunk(words):
    """The command with few frames, a tiny network, and one seed or depth on a grid's axes."""
    if words[0] == "synthesize":
        return [FEWER.get(option, word) for option, word in pairwise(["", *words])]
    words = [word for word in words if word != "data.split=official"]  # the study has no such folds
    if words[0] not in ("fit", "sweep") or "--kubernetes" in words:
        return words
    recipe = load_recipe(words[2])
    kind, settings = recipe.config.model.kind, [*TINY, "data.split=grouped", "data.folds=1"]
    settings += [f"model.name={'test_vit' if kind == 'reactive-bias' else 'test_resnet'}"]
    settings += ["data.train_size=32"] * bool(recipe.config.data.train_size)
    settings += ["glimpse.stage=1", "glimpse.size=16"] * (kind == "glimpse")
    settings += ["data.train_size=32", "optim.stop_loss=9", "sweep.family.depth=[2]"] * (
        kind == "nin"
    )
    if words[0] == "sweep":
        settings += ["sweep.seed=[0]", *["--index", "0"] * (kind in ("glimpse", "reactive-bias"))]
    return [*words, *settings]


def prepare(words):
    """What the text tells the reader to bring."""
    if "OUTSIDE" in words:
        for label, colour in (("N", "red"), ("Ulcer", "white"), ("Polyp", "blue")):
            Path("OUTSIDE", label).mkdir(parents=True)
            Image.new("RGB", (32, 32), colour).save(f"OUTSIDE/{label}/1.png")
    if "data.masks=gaze-masks/masks" in words:  # the study's stimuli are not among its frames
        shutil.copytree("MASKS", "gaze-masks/masks", dirs_exist_ok=True)
    if words[0] == "mixed":
        rows = [(o, i, o % 2, i % 2, o * i % 7) for o in range(6) for i in range(6)]
        lines = [f"o{o},i{i},a{a},b{b},{y}" for o, i, a, b, y in rows]
        Path("table.csv").write_text("\n".join(["observer,image,a,b,y", *lines]))
    if "runs/mine/complexity.csv" in words:
        shutil.copytree("runs/cifar", "runs/mine")
    if "--export" in words:
        review = Review(ExamFolder(Path("exam")))
        with review.store.open() as records:
            listed = sorted(records.blind_frames())
        for reader in [reader for reader in review.store.readers() if reader.mode == "blind"]:
            for frame in listed[:60]:
                review.answer(reader, frame, frame, ["E" if frame % 2 else "N"])


@pytest.mark.parametrize(
    "page", [page for page in sorted(PAGES) if commands(PAGES[page])], ids=lambda page: page.name
)
def test_the_manuals_commands_run(page, desk, cli, monkeypatch):
    monkeypatch.setattr("crohnlab.review.server.serve", lambda _, listener: listener.close())
    for content, name in re.findall(r"```yaml\n(# (\S+\.yaml)\n.*?)```", PAGES[page], re.DOTALL):
        Path(name).write_text(content)
    for words in commands(PAGES[page]):
        assert parse(words).run
        if not ELSEWHERE & set(words):
            prepare(words)
            assert cli.text(*shrunk(words), *["--port", 0] * (words[0] == "review"))


def test_the_python_example_runs(desk, cli):
    from crohnlab import api

    (example,) = re.findall(r"```python\n(.*?)```", PAGES[ROOT / "docs/python.md"], re.DOTALL)
    exec(example, found := {})
    assert len(found["frames"]) == 16 and found["exam"]["frames"] == 600
    ours = json.loads(to_json(api.evaluate("RUN", against="OTHER")))
    assert ours == cli("evaluate", "RUN", "--against", "OTHER")


def test_the_headline_figures_are_those_of_the_committed_runs():
    for folder in (ROOT / "results").iterdir():
        assert load_recipe(str(folder / "config.yaml")).config.data.root is None
        accuracy = json.loads((folder / "metrics.json").read_text())["binary"]["accuracy"]
        value, low, high = (accuracy[key] and f"{100 * accuracy[key]:.1f}" for key in accuracy)
        shown = rf"{value}%?\s\({low} to {high}\)" if low else rf"{value}(?!%?\s\(\d)"
        assert re.search(shown, PAGES[ROOT / "docs/results.md"]), folder.name
