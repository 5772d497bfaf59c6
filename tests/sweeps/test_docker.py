import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from crohnlab import __version__

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()


def test_the_dockerfile_passes_hadolint():
    subprocess.run(
        [Path(sys.executable).with_name("hadolint"), ROOT / "docker/Dockerfile"], check=True
    )
    assert f"crohnlab:{__version__}" in (ROOT / "docker/compose.yaml").read_text()


def test_the_lock_satisfies_the_project():
    lock = (ROOT / "docker/requirements.lock").read_text()
    pinned = dict(re.findall(r"^([\w.-]+)==(\S+)", lock, re.MULTILINE))
    content = tomllib.loads((ROOT / "pyproject.toml").read_text())
    extras = content["project"]["optional-dependencies"]
    wanted = [*content["project"]["dependencies"], *content["build-system"]["requires"]]
    wanted += [line for name, lines in extras.items() if name != "dev" for line in lines]
    for one in map(Requirement, wanted):
        assert one.name == "crohnlab" or pinned[canonicalize_name(one.name)] in one.specifier, one
    assert any(name.startswith("nvidia-cudnn") for name in pinned) and "://" not in lock


def test_the_copied_files_install_and_the_entry_point_trains(study, tmp_path):
    context, installed = tmp_path / "context", tmp_path / "installed"
    allowed = (ROOT / "docker/Dockerfile.dockerignore").read_text().splitlines()
    context.mkdir()
    for *sources, target in map(str.split, re.findall(r"^COPY (.+)", DOCKERFILE, re.MULTILINE)):
        for source in sources:
            assert f"!{source}" in allowed
            (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(
                ROOT / source, context / target
            )
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", installed, context], check=True)
    _, *entry = json.loads(re.findall(r"^ENTRYPOINT (.+)", DOCKERFILE, re.MULTILINE)[0])
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(installed)}, "text": True}
    where = subprocess.check_output(
        [sys.executable, "-c", "import crohnlab; print(crohnlab)"], **there
    )
    assert str(installed) in where and (installed / "crohnlab/review/static/app.js").exists()
    fit = ["fit", "--config", "demo", f"data.root={study}", "data.folds=1", "trainer.max_epochs=1"]
    subprocess.run([sys.executable, *entry, *fit], check=True, **there)
    assert (tmp_path / "runs/demo/report.html").exists()
