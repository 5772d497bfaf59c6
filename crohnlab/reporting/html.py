"""Sections as one HTML file that needs no other file, no script and no network."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import jinja2

from crohnlab import __version__
from crohnlab.files.atomic import write_text
from crohnlab.reporting.document import Figure, Notes, Number, Section, Table
from crohnlab.reporting.terms import spelled_out, terms_used_in

LONG_WORD = re.compile(r"\S{16}")


def write_html(
    path: Path,
    title: str,
    sections: Sequence[Section],
    result: str = "",
    classes: Sequence[str] = (),
    terms: Mapping[str, str] | None = None,
) -> None:
    """Write a report that reads well on a screen and prints whole on A4.

    Args:
        path: The file to write.
        title: The page's heading.
        sections: Those without blocks are left out.
        result: The main result in one plain sentence. The page opens with it.
        classes: The classes' names. They are spelled out below the result.
        terms: The report's own terms, with their explanations. They close the page, together with
            the shared terms that the page uses, such as "AUROC".

    Example:
        >>> table = Table("Test", ["Metric", "Value"], [["AUROC", number(0.91)]])
        >>> write_html(Path("report.html"), "Pilot", [Section("Results", [table])], "It works.")
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crohnlab.reporting", "."), autoescape=True, trim_blocks=True
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["wrapping"] = _wrapping
    shown = [section for section in sections if section.blocks]
    explained = terms_used_in("\n".join([result, *_wording(shown)])) | dict(terms or {})
    page = environment.get_template("page.html.jinja").render(
        title=title,
        result=result,
        classes=spelled_out(classes),
        sections=shown,
        terms=explained,
        version=__version__,
    )
    write_text(path, page)


def _wrapping(cell: str | Number) -> str:
    """The cell's CSS class. A number is never broken, and a word only if it is very long."""
    if isinstance(cell, Number):
        return "interval" if cell.has_interval else "number"
    if LONG_WORD.search(cell := str(cell)):
        return "long"
    return "text" if " " in cell else "word"


def _wording(sections: Sequence[Section]) -> Iterator[str]:
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Table):
            cells = [cell for row in block.rows for cell in row]
            yield from (block.title, block.note, *block.header)
            yield from (cell for cell in cells if isinstance(cell, str))
            if any(isinstance(cell, Number) and cell.has_interval for cell in cells):
                yield "95% interval"
        elif isinstance(block, Figure):
            yield from (block.title, block.note)
        else:
            yield from block.lines if isinstance(block, Notes) else [block]
