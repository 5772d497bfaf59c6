import gc
import json
import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

# Test processes share the cores, and threads that wait for each other would stall them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["WANDB_MODE"] = "disabled"

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")

DEFAULT_DATA = Path(__file__).parents[2] / "shared" / "data"
TINY = ["--config", "demo", "data.size=32", "trainer.max_epochs=2"]
# These go first, so that no worker is left to run one of them alone at the end.
SLOWEST_FILES = [
    "sweeps/test_cluster.py",
    "test_docs.py",
    "papers/test_tables.py",
    "training/test_fit.py",
    "saliency/test_saliency.py",
    "accelerator/test_every_kind.py",
    "tracking/test_online.py",
    "tracking/test_wandb.py",
]


def pytest_collection_modifyitems(items):
    places = {Path(__file__).parent / name: place for place, name in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: places.get(item.path, len(places)))
    gc.freeze()  # or each full collection spends half a second on what the imports made


def run_main(*words):
    from crohnlab.cli.main import main

    return main([str(word) for word in words])


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def reference():
    """Real data and other programs' results, which are not part of the repository."""
    folder = Path(os.environ.get("CROHNLAB_TEST_DATA", DEFAULT_DATA))
    if not folder.is_dir():
        pytest.skip("set CROHNLAB_TEST_DATA to the reference data")
    return folder


class Cli:
    def __init__(self, capsys):
        self.capsys = capsys

    def text(self, *words, status=0):
        self.capsys.readouterr()
        found = run_main(*words)
        out, self.log = self.capsys.readouterr()
        assert found == status, self.log
        return out

    def __call__(self, *words, status=0):
        return json.loads(self.text(*words, "--json", status=status))

    def error(self, *words):
        assert self.text(*words, status=2) == ""
        assert self.log.count("crohnlab: error:") == 1
        return self.log.split("crohnlab: error:")[1]


@pytest.fixture
def cli(capsys):
    return Cli(capsys)


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    options = ["--patients", 12, "--frames", 15, "--size", 64, "--stimuli", 16, "--observers", 5]
    assert run_main("synthesize", folder, *options) == 0
    return folder


@pytest.fixture
def own_study(study, tmp_path):
    """A copy that a test may spoil."""
    return shutil.copytree(study, tmp_path / "study")


@pytest.fixture(scope="session")
def tiny(study):
    """Arguments for a run of a second or two."""
    return [*TINY, f"data.root={study}"]


@pytest.fixture(scope="session")
def run(tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    assert run_main("fit", *tiny, f"out={out}") == 0
    return out


def learn(folder):
    assert run_main("synthesize", folder / "study", "--size", 64, "--exam", 600) == 0
    settings = [
        f"data.root={folder / 'study'}",
        f"out={folder / 'run'}",
        f"saliency.images={folder / 'study' / 'gaze'}",
        "data.folds=1,2",
        "data.holdout=0.1",
        "trainer.max_epochs=8",
    ]
    assert run_main("fit", "--config", "demo", *settings) == 0


@pytest.fixture(scope="session")
def learned(tmp_path_factory):
    """A study, and a run that has really learned its lesions and kept maps of its stimuli.

    It is trained once for all the workers. Tests write into it, so each worker has its own copy.
    """
    own = tmp_path_factory.getbasetemp()
    shared = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "original"
    with FileLock(shared.with_suffix(".lock")):
        if not (shared / "run/report.html").exists():
            learn(shared)
    folder = shutil.copytree(shared, tmp_path_factory.mktemp("learned"), dirs_exist_ok=True)
    for path in [*folder.glob("run/*.yaml"), *folder.glob("run/*/maps/index.json")]:
        path.write_text(path.read_text().replace(str(shared), str(folder)))
    return folder


@pytest.fixture(scope="session")
def exported(learned):
    assert run_main("export", learned / "run", "--out", learned / "model.onnx") == 0
    return learned / "model.onnx"


@pytest.fixture(scope="session")
def screened(learned, exported):
    video, out = learned / "study" / "exam.mpg", learned / "exam"
    assert run_main("screen", video, "--model", exported, "--out", out) == 0
    return out
