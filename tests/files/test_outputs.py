import os
import stat
import subprocess
import sys

import pytest

from crohnlab.cli.main import parse
from crohnlab.errors import UserError
from crohnlab.files.atomic import write_text
from crohnlab.files.outputs import own_outputs
from crohnlab.files.privacy import lock_file


def write(verb, path, text, **options):
    with own_outputs(verb, [path], **options):
        write_text(path, text)


def test_a_verb_replaces_only_its_own_unedited_output(tmp_path):
    write("labels", path := tmp_path / "out.csv", "first")
    write("labels", path, "second")
    with pytest.raises(UserError, match="`predict` did not write it"):
        write("predict", path, "other")
    path.write_text("corrected by hand")
    with pytest.raises(UserError, match="--overwrite"):
        write("labels", path, "third")
    with pytest.raises(UserError, match="the input"):
        write("labels", path, "third", overwrite=True, inputs=[path])
    with pytest.raises(KeyError), own_outputs("labels", [path], overwrite=True):
        raise KeyError
    with pytest.raises(UserError, match="--overwrite"):
        write("labels", path, "third")
    assert path.read_text() == "corrected by hand"
    write("labels", path, "third", overwrite=True)
    write("labels", path, "fourth")


def test_predict_never_replaces_a_runs_own_predictions(cli, run, study):
    before = (run / "predictions.csv").read_bytes()
    assert "exists" in cli.error("predict", run, study / "images", "--out", run / "predictions.csv")
    assert (run / "predictions.csv").read_bytes() == before


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
@pytest.mark.parametrize(
    ("parent", "folder", "file"), [(0o2755, 0o700, 0o600), (0o2770, 0o770, 0o660)]
)
def test_outputs_are_private_unless_their_folder_is_shared(tmp_path, parent, folder, file):
    tmp_path.chmod(parent)
    write_text(tmp_path / "run/fold1/a.csv", "")
    with lock_file(tmp_path / "run/.lock"):
        modes = {
            path.name: stat.S_IMODE(path.stat().st_mode) & 0o777 for path in tmp_path.rglob("*")
        }
    assert modes == {"run": folder, "fold1": folder, "a.csv": file, ".lock": file}


def test_a_whole_run_is_private(run):
    assert not [path for path in run.rglob("*") if path.stat().st_mode & 0o077]


def test_a_repeated_option_keeps_every_value_or_is_refused(capsys):
    words = ["stability", "run", "--methods", "rise", "--methods", "rollout", "gradients"]
    assert parse(words).methods == ["rise", "rollout", "gradients"]
    with pytest.raises(SystemExit):
        parse(["predict", "run", "images", "--out", "a.csv", "--out", "b.csv"])
    assert "given twice" in capsys.readouterr().err


def test_a_closed_pipe_gives_no_traceback(tmp_path):
    (tmp_path / "score.yaml").write_text("{}")
    command = [sys.executable, "-m", "crohnlab", "score", "cecdai", tmp_path / "score.yaml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_workbook_is_protected_in_a_folder_with_a_hash_in_its_name(tmp_path):
    write_text(book := tmp_path / "study #2" / "labels.xlsx", "mine")
    guard = own_outputs("labels", [book], overwrite=True, inputs=[book.with_name("labels.xlsx#A")])
    with pytest.raises(UserError, match="overwrite the input"), guard:
        write_text(book, "lost")
