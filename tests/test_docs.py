import re
import shlex
from pathlib import Path

from crohnlab.cli.main import parse
from crohnlab.config.schema import Config
from crohnlab.config.settings import flatten

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}


def test_every_setting_is_documented():
    text = " ".join(PAGES.values())
    assert [
        key
        for key in flatten(Config())
        if key not in text and f"`{key.split('.')[-1]}`" not in text
    ] == []


def test_every_link_leads_somewhere():
    for path, text in PAGES.items():
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (path.parent / target).exists(), (path, target)


def test_every_command_parses():
    text = "\n".join(PAGES.values()).replace("\\\n", " ")
    commands = re.findall(
        r"^(?:python -m )?crohnlab (.+?)(?: \[.*| &&.*| +#.*)?$", text, re.MULTILINE
    )
    assert len(commands) > 15
    assert all(parse(shlex.split(command)).run for command in commands)
