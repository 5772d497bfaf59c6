"""YAML read as text. Its own guesses turn the id 00130 into 88, and `no` into False."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from crohnlab.errors import UserError

MAX_CONFIG_BYTES = 2**20
WORDS = {"true": True, "false": False, "null": None, "~": None}
WHOLE_NUMBER = r"[-+]?(0|[1-9]\d*)"
DECIMAL_NUMBER = r"[-+]?((\d+\.\d*|\.\d+)(e[-+]?\d+)?|\d+e[-+]?\d+)"


class Quoted(str):
    """Text that was written in quotes, and so is text even if it looks like a number."""


class _TextLoader(yaml.BaseLoader):
    """Keeps every scalar as text, and refuses a key that is given twice."""

    def construct_scalar(self, node: Any) -> str:
        text = super().construct_scalar(node)
        return Quoted(text) if node.style else text

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.MarkedYAMLError(None, None, f"'{repeated[0]}' is set twice", node.start_mark)
        return super().construct_mapping(node, deep)


class _TextDumper(yaml.SafeDumper):
    """Knows no types, so it quotes only what was quoted and what YAML's syntax demands."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}


_TextDumper.add_representer(
    Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), "'")
)


def parse_yaml(text: str | bytes, source: object) -> Any:
    """Lists, mappings and text. `source` is what an error names."""
    try:
        return yaml.load(text, _TextLoader)
    except yaml.YAMLError as error:
        raise UserError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from error


def read_yaml(path: Path) -> dict[str, Any]:
    """A YAML mapping, with every value as text."""
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise UserError(f"{path} is over the limit of 1 MB for settings. Check the path.")
    content = parse_yaml(path.read_bytes(), path) or {}
    if not isinstance(content, dict):
        raise UserError(f"{path} holds no settings. Write them as `key: value` lines.")
    return content


def dump_text(content: object) -> str:
    """The YAML from which `parse_yaml` gives `content` back."""
    return yaml.dump(content, Dumper=_TextDumper, sort_keys=False, allow_unicode=True)


def plain_text(content: Any) -> Any:
    """The same lists and mappings, with no mark of what was quoted."""
    if isinstance(content, dict):
        return {str(key): plain_text(item) for key, item in content.items()}
    if isinstance(content, list):
        return [plain_text(item) for item in content]
    return str(content) if isinstance(content, str) else content


def with_evident_types(content: Any) -> Any:
    """For a user's class, which has no schema: unquoted numbers, true, false and null get types."""
    if isinstance(content, dict):
        return {str(key): with_evident_types(item) for key, item in content.items()}
    if isinstance(content, list):
        return [with_evident_types(item) for item in content]
    if isinstance(content, Quoted):
        return str(content)
    if re.fullmatch(WHOLE_NUMBER, content):
        return int(content)
    if re.fullmatch(DECIMAL_NUMBER, content, re.IGNORECASE):
        return float(content)
    return WORDS.get(content.lower(), content)
