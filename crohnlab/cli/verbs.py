"""What every verb shares."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crohnlab.errors import UserError
from crohnlab.reporting.document import Block


@dataclass
class Result:
    data: Any  # what --json prints
    blocks: Sequence[Block] = ()
    written: Sequence[Path] = ()
    status: int = 0
    then: Callable[[], None] | None = None  # what goes on after the result is printed

    def text(self) -> str:
        from crohnlab.reporting.text import as_text

        paths = "\n".join(f"Wrote {path}" for path in self.written)
        return "\n\n".join(filter(None, [as_text(self.blocks), paths]))


class Verbs:
    def __init__(self, parser: ArgumentParser) -> None:
        self._parsers = parser.add_subparsers(title="verbs", metavar="VERB", required=True)

    def add(self, name: str, run: Callable[[Namespace], Result]) -> ArgumentParser:
        """The function's docstring is the verb's help."""
        parser = self._parsers.add_parser(name, help=run.__doc__, description=run.__doc__)
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        parser.set_defaults(run=run)
        return parser

    def family(self, name: str, summary: str) -> "Verbs":
        return Verbs(self._parsers.add_parser(name, help=summary, description=summary))


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", required=True, metavar="FILE", help="a YAML file, or a shipped recipe's name"
    )
    add_overrides(parser)


def add_overrides(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="such as data.root=PATH")


def refuse_overwriting(out: Path, *inputs: Path) -> None:
    if out.resolve() in [path.resolve() for path in inputs]:
        raise UserError(f"--out would overwrite the input {out}. Choose another name.")


def key_values(option: str, pairs: Sequence[str]) -> dict[str, str]:
    if malformed := [pair for pair in pairs if "=" not in pair]:
        raise UserError(f"{option} '{malformed[0]}' needs an equals sign, as in name=value.")
    return dict(pair.split("=", 1) for pair in pairs)
