"""What every verb shares."""

from argparse import SUPPRESS, Action, ArgumentError, ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from typing import Any

from crohnlab.api.result import Result
from crohnlab.errors import UserError


class _KeepEveryValue(Action):
    """argparse would keep only the last value of a repeated option."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, option: str | None = None
    ) -> None:
        given = vars(namespace).setdefault("_given", set())
        if option and self.dest in given:
            if self.nargs not in ("+", "*"):
                raise ArgumentError(self, "takes one value, and is given twice")
            values = [*getattr(namespace, self.dest), *values]
        given.add(self.dest)
        setattr(namespace, self.dest, values)


class Verbs:
    """The verbs of the command, or of a family such as `gaze`."""

    def __init__(self, parser: ArgumentParser, is_listed: bool = True) -> None:
        """With `is_listed` off, the caller lists the verbs in the help, from `summaries`."""
        shown: dict[str, Any] = {"title": "verbs"} if is_listed else {"help": SUPPRESS}
        self._parsers = parser.add_subparsers(
            metavar="VERB", required=True, prog=parser.prog, **shown
        )
        self.summaries: dict[str, str] = {}

    def _parser(self, name: str, summary: str) -> ArgumentParser:
        self.summaries[name] = summary
        return self._parsers.add_parser(name, help=summary, description=summary)

    def add(self, name: str, run: Callable[[Namespace], Result]) -> ArgumentParser:
        """Add a verb that calls `run`, whose docstring is its help."""
        parser = self._parser(name, run.__doc__ or "")
        parser.register("action", None, _KeepEveryValue)
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        parser.set_defaults(run=run)
        return parser

    def family(self, name: str, summary: str) -> "Verbs":
        """Add a word, such as `gaze`, that has verbs of its own."""
        return Verbs(self._parser(name, summary))


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", required=True, metavar="FILE", help="a YAML file, or a shipped recipe's name"
    )
    add_overrides(parser)


def add_overrides(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="such as data.root=PATH")


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a file that this verb did not write"
    )


def add_network_options(parser: ArgumentParser) -> None:
    """For a verb that loads a run's networks."""
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps")
    parser.add_argument(
        "--trust-code", action="store_true", help="import the classes that the run's config names"
    )
    parser.set_defaults(runs_network=True)


def options_of(arguments: Namespace) -> dict[str, Any]:
    """What the user typed, for a function of `api` whose parameters have the options' names."""
    internal = ("run", "json", "runs_network", "_given")
    return {name: value for name, value in vars(arguments).items() if name not in internal}


def key_values(option: str, pairs: Sequence[str]) -> dict[str, str]:
    if malformed := [pair for pair in pairs if "=" not in pair]:
        raise UserError(f"{option} '{malformed[0]}' needs an equals sign, as in name=value.")
    return dict(pair.split("=", 1) for pair in pairs)
