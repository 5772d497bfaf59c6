"""Sections as one HTML file that needs no other file, no script and no network."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from crohnlab import __version__
from crohnlab.files.atomic import write_text
from crohnlab.reporting.document import Section


def write_html(path: Path, title: str, sections: Sequence[Section]) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crohnlab.reporting", "."), autoescape=True, trim_blocks=True
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["kind"] = lambda block: type(block).__name__
    shown = [section for section in sections if section.blocks]
    page = environment.get_template("page.html.jinja")
    write_text(path, page.render(title=title, sections=shown, version=__version__))
