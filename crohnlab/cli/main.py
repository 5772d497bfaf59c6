"""The command line: parse, run one verb, print its result or one clear error."""

import argparse
import atexit
import gc
import logging
import os
import sys
import textwrap
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress

from crohnlab import __version__
from crohnlab.allocator import keep_freed_memory
from crohnlab.cli import (
    complexity_verbs,
    data_verbs,
    evaluation_verbs,
    exam_verbs,
    gaze_verbs,
    mixed_verbs,
    reader_verbs,
    report_verbs,
    review_verbs,
    saliency_verbs,
    sweep_verbs,
    table_verbs,
    training_verbs,
)
from crohnlab.cli.verbs import Verbs
from crohnlab.errors import UserError
from crohnlab.files.plain import to_json

EXTRAS = {
    **dict.fromkeys(("av", "onnxruntime", "onnx", "onnxscript"), "exam"),
    **dict.fromkeys(("fastapi", "uvicorn"), "review"),
    "wandb_workspaces": "dashboards",
}


# The verbs of --help, by the job that they do.
JOBS = {
    "Prepare data and labels": (data_verbs, reader_verbs),
    "Train": (training_verbs, sweep_verbs),
    "Measure and publish": (evaluation_verbs, report_verbs, table_verbs, mixed_verbs),
    "Look inside a network": (saliency_verbs, gaze_verbs, complexity_verbs),
    "Screen and read exams": (exam_verbs, review_verbs),
}


def build_parser() -> argparse.ArgumentParser:
    """The parser of every verb. Building it imports none of their work."""
    parser = argparse.ArgumentParser(
        prog="crohnlab",
        usage="crohnlab [--version] VERB ...",
        description="Train and check capsule-endoscopy models for Crohn's disease.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"crohnlab {__version__}")
    verbs, sections = Verbs(parser, is_listed=False), []
    for job, modules in JOBS.items():
        earlier = len(verbs.summaries)
        for module in modules:
            module.register(verbs)
        lines = [
            textwrap.fill(summary, 79, initial_indent=f"  {name:<14}", subsequent_indent=" " * 16)
            for name, summary in list(verbs.summaries.items())[earlier:]
        ]
        sections.append("\n".join([f"{job}:", *lines]))
    closing = "Research software, not a medical device. Try: crohnlab VERB --help"
    parser.epilog = "\n\n".join([*sections, closing])
    return parser


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """The arguments, with the verb's function as `run`."""
    parser = build_parser()
    arguments, rest = parser.parse_known_args(argv)
    # argparse alone would refuse settings on both sides of an option.
    if rest and ("overrides" not in arguments or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        arguments.overrides += rest
    return arguments


def main(argv: Sequence[str] | None = None) -> int:
    """Run one verb, and give its exit status: 2 for a mistake that the user can put right."""
    arguments = parse(argv)
    log = logging.getLogger("crohnlab")
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    atexit.register(gc.freeze)  # Python would spend a second on collecting torch's objects
    if getattr(arguments, "runs_network", False):
        keep_freed_memory()
    try:
        with redirect_stdout(sys.stderr):  # libraries print, and stdout is for the result alone
            result = arguments.run(arguments)
    except UserError as error:
        return _fail(str(error))
    except OSError as error:
        if error.errno is None:
            raise
        where = f"{error.filename}: " if error.filename else ""
        return _fail(f"{where}{error.strerror}. Check the path, its permissions and free space.")
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        extra = EXTRAS[error.name]
        return _fail(
            f"This needs {error.name}, which comes with crohnlab's {extra} extra. In crohnlab's "
            f'source folder, run: pip install ".[{extra}]"'
        )
    except KeyboardInterrupt:
        print("Interrupted. Run the same command to continue.", file=sys.stderr)
        return 130
    except MemoryError:
        return _fail("The machine ran out of memory. Use a smaller input, or allow more memory.")
    try:
        print(to_json(result) if arguments.json else result, flush=True)
    except BrokenPipeError:  # as Python's manual advises, for `crohnlab ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if result.then:
        with suppress(KeyboardInterrupt):
            result.then()
    return result.status


def _fail(message: str) -> int:
    print(f"crohnlab: error: {message}", file=sys.stderr)
    return 2
