"""Write reference.md from the docstrings of the public names. Usage: python docs/make_reference.py

It reads the source and imports none of it, so it needs no dependency.
"""

import ast
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "reference.md"
INTRODUCTION = """# Reference

These are all the public names. [From Python](python.md) introduces them, and `help(NAME)` adds
types, attributes and examples. `make reference` makes this page from the docstrings.
"""


def parse(path: Path) -> ast.Module:
    return ast.parse(path.read_text(encoding="utf-8"))


def public_definitions(package: Path) -> Iterator[tuple[str, ast.stmt]]:
    """Each name that a package imports for its users, with the statement that defines it."""
    stub = package / "__init__.pyi"
    for statement in parse(stub if stub.exists() else package / "__init__.py").body:
        if isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                yield alias.name, find(alias.name, source_of(statement, package))


def source_of(statement: ast.ImportFrom, package: Path) -> Path:
    module = (package if statement.level else ROOT).joinpath(*str(statement.module).split("."))
    return module / "__init__.py" if module.is_dir() else module.with_suffix(".py")


def find(name: str, source: Path) -> ast.stmt:
    """The definition of a name in a module, or in the module from which that one imports it."""
    for node in parse(source).body:
        match node:
            case (
                ast.FunctionDef(name=defined)
                | ast.ClassDef(name=defined)
                | ast.Assign(targets=[ast.Name(id=defined)])
                | ast.AnnAssign(target=ast.Name(id=defined))
            ) if defined == name:
                return node
            case ast.ImportFrom(names=aliases) if name in {alias.name for alias in aliases}:
                return find(name, source_of(node, source.parent))
    raise LookupError(f"{source} does not define {name}.")


def signature(name: str, node: ast.stmt) -> str:
    """How the name is called, without types. A class with no `__init__` is only named."""
    if isinstance(node, ast.ClassDef):
        methods = {item.name: item for item in node.body if isinstance(item, ast.FunctionDef)}
        node = methods.get("__init__", node)
    if not isinstance(node, ast.FunctionDef):
        return name
    for part in ast.walk(node.args):
        if isinstance(part, ast.arg):
            part.annotation = None
    return f"{name}({re.sub('^self(, )?', '', ast.unparse(node.args))})"


def paragraphs(node: ast.Module | ast.FunctionDef | ast.ClassDef) -> list[str]:
    return re.split(r"\n\n(?=\S)", ast.get_docstring(node) or "")


def one_line(text: str) -> str:
    return " ".join(text.split())


def brief_entry(name: str, node: ast.FunctionDef | ast.ClassDef) -> str:
    """A list item with the docstring's first paragraph."""
    return f"- `{signature(name, node)}`: {one_line(paragraphs(node)[0])}".removesuffix(": ")


def full_entry(name: str, node: ast.FunctionDef | ast.ClassDef) -> str:
    """A section with the whole docstring but its example."""
    parts = [f"### {name}", f"`{signature(name, node)}`"]
    for paragraph in paragraphs(node):
        heading, _, body = paragraph.partition("\n")
        if heading in ("Args:", "Attributes:"):
            items = (item.split(":", 1) for item in re.split(r"\n(?=\S)", textwrap.dedent(body)))
            parts.append("\n".join(f"- `{key}`: {one_line(text)}" for key, text in items))
        elif heading != "Example:":
            parts.append(one_line(paragraph))
    return "\n\n".join(parts)


def package_section(package: Path) -> str:
    definitions = dict(sorted(public_definitions(package), key=lambda pair: pair[0].lower()))
    documented = {
        name: node
        for name, node in definitions.items()
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    }
    summary = one_line(paragraphs(parse(package / "__init__.py"))[0])
    parts = [f"## crohnlab.{package.name}", summary]
    if package.name == "api":
        parts += [full_entry(name, node) for name, node in documented.items()]
    elif documented:
        parts.append("\n".join(brief_entry(name, node) for name, node in documented.items()))
    if values := [f"`{name}`" for name in definitions if name not in documented]:
        parts.append(f"Constants and types: {', '.join(values)}.")
    return "\n\n".join(parts)


def reference() -> str:
    """The page's text."""
    stubs = sorted((ROOT / "crohnlab").glob("*/__init__.pyi"))
    packages = [ROOT / "crohnlab" / "api", *(stub.parent for stub in stubs)]
    contents = ", ".join(f"[{package.name}](#crohnlab{package.name})" for package in packages)
    return "\n".join([INTRODUCTION, contents, *(f"\n{package_section(p)}" for p in packages), ""])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
