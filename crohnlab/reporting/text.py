"""Tables as terminal text, Markdown, CSV and LaTeX."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from crohnlab.files.atomic import write_text
from crohnlab.files.sheets import write_csv
from crohnlab.reporting.document import Block, Notes, Number, Section, Table

WIDTH = 100
LATEX_NAMES = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
    "[": "lbrack",
    "*": "textasteriskcentered",
}


def _grid(table: Table, style: str, escape: Callable[[str], str]) -> str:
    rows = [[escape(str(cell)) for cell in row] for row in table.rows]
    return tabulate(rows, [escape(name) for name in table.header], style, disable_numparse=True)


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", _printable(text))


def _latex(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        return f"\\{LATEX_NAMES[match[0]]}{{}}" if match[0] in LATEX_NAMES else f"\\{match[0]}"

    return re.sub(r"[\\~^<>|\[*&%$#_{}]", escaped, _printable(text))


def as_text(blocks: Iterable[Block]) -> str:
    """The blocks as plain text for a terminal, which leaves out the figures."""

    def paragraph(text: str, indent: str = "") -> str:
        return textwrap.fill(
            _printable(text),
            WIDTH,
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )

    parts = []
    for block in blocks:
        if isinstance(block, Table):
            lines = [
                paragraph(block.title),
                _grid(block, "simple", _printable),
                paragraph(block.note),
            ]
            parts.append("\n".join(filter(None, lines)))
        elif isinstance(block, Notes):
            parts.append("\n".join(paragraph(f"- {line}", "  ") for line in block.lines))
        elif isinstance(block, str):
            parts.append(paragraph(block))
    return "\n\n".join(filter(None, parts))


def as_markdown(table: Table) -> str:
    """The table, with its title and note, as GitHub's Markdown."""
    parts = [
        f"**{_markdown(table.title)}**",
        _grid(table, "github", _markdown),
        _markdown(table.note),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def as_markdown_page(title: str, sections: Sequence[Section]) -> str:
    """Whole sections as Markdown, without their figures. Notes become a list."""
    parts = [f"# {_markdown(title)}"]
    for section in sections:
        parts.append(f"## {_markdown(section.title)}")
        for block in section.blocks:
            if isinstance(block, Table):
                parts.append(as_markdown(block).rstrip())
            elif isinstance(block, Notes):
                parts.append("\n".join(f"- {_markdown(line)}" for line in block.lines))
            elif isinstance(block, str):
                parts.append(_markdown(block))
    return "\n\n".join(filter(None, parts)) + "\n"


def as_latex(table: Table, shrink: bool = False) -> str:
    """The table as a LaTeX float that needs no package.

    With `shrink`, a table that is wider than the text is scaled to fit, which needs graphicx.
    """
    caption = _latex(f"{table.title}. {table.note}".strip())
    grid = _grid(table, "latex_raw", _latex)
    if shrink:
        width = r"\ifdim\width>\linewidth\linewidth\else\width\fi"
        grid = f"\\resizebox{{{width}}}{{!}}{{%\n{grid}}}"
    return f"\\begin{{table}}\n\\centering\n\\caption{{{caption}}}\n{grid}\n\\end{{table}}\n"


def as_frame(table: Table) -> pd.DataFrame:
    """The table with its numbers unrounded, and each end of an interval in its own column."""
    records = []
    for row in table.rows:
        record: dict[str, object] = {"table": table.title}
        for name, cell in zip(table.header, row, strict=True):
            record[name] = cell.value if isinstance(cell, Number) else cell
            if isinstance(cell, Number) and cell.low is not None:
                record |= {f"{name} low": cell.low, f"{name} high": cell.high}
        records.append(record)
    return pd.DataFrame(records)


def write_tables(stem: Path, tables: Sequence[Table]) -> list[Path]:
    """Write the tables to STEM.md, STEM.csv and STEM.tex, and give those three paths."""
    markdown, csv, latex = (stem.with_name(f"{stem.name}.{kind}") for kind in ("md", "csv", "tex"))
    write_text(markdown, "\n".join(map(as_markdown, tables)))
    write_csv(csv, pd.concat(map(as_frame, tables)))
    write_text(latex, "\n".join(map(as_latex, tables)))
    return [markdown, csv, latex]
