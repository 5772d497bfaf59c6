"""From a recipe, the recipes that it extends, and overrides, to a checked `Config`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from crohnlab.config.checks import check_config
from crohnlab.config.schema import PATH_KEYS, Config
from crohnlab.config.settings import flatten, is_list, typed_value, with_values
from crohnlab.errors import UserError, suggestion
from crohnlab.files.atomic import write_text

MAX_CONFIG_BYTES = 2**20


class _TextLoader(yaml.BaseLoader):
    """Keeps every scalar as text, and refuses a key that is given twice."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.MarkedYAMLError(None, None, f"'{repeated[0]}' is set twice", node.start_mark)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str | bytes, source: object) -> Any:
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


def shipped_recipes() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel has the recipes inside the package, and a checkout beside it.
    folder = package / "experiments"
    folder = folder if folder.is_dir() else package.parent / "experiments"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_recipe(name: str, beside: Path = Path(), extending: Path | None = None) -> Path:
    for path in (beside / Path(name).expanduser(), beside / f"{name}.yaml"):
        if path.is_file() and path.resolve() != extending:
            return path
    shipped = shipped_recipes()
    short_name = name.removeprefix("experiments/").removesuffix(".yaml")
    if short_name not in shipped:
        raise UserError(
            f"'{name}' is neither a file nor a shipped recipe. {suggestion(short_name, shipped)}"
        )
    return shipped[short_name]


@dataclass
class Recipe:
    config: Config
    sweep: dict[str, Any]


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """The unchecked config, and the sweep's axes as text."""
    path = find_recipe(name)
    values, sweep = _read_with_parents(path, ())
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise UserError(f"'{override}' is not a setting. Write key=value, as in data.size=160.")
        is_axis = key.startswith("sweep.")
        is_yaml = is_axis or (is_list(key) and text.startswith("["))
        value = parse_yaml(text, override) if is_yaml else text
        if is_axis:
            sweep[key.removeprefix("sweep.")] = value
        else:
            values[key] = typed_value(key, value, "Command line")
            sweep.pop(key, None)  # a value that the user typed pins its axis
    values.setdefault("out", f"runs/{path.stem}")
    sweep = {axis: levels for axis, levels in sweep.items() if levels != "null"}
    return Recipe(with_values(Config(), values), sweep)


def _read_with_parents(
    path: Path, children: tuple[Path, ...]
) -> tuple[dict[str, Any], dict[str, Any]]:
    if path.resolve() in children:
        raise UserError(f"{path} extends itself through other files. Remove one `extends:`.")
    content = read_yaml(path)
    values: dict[str, Any] = {}
    sweep: dict[str, Any] = {}
    parents = content.pop("extends", None) or []
    for parent in parents if isinstance(parents, list) else [parents]:
        parent_path = find_recipe(str(parent), path.parent, extending=path.resolve())
        inherited = _read_with_parents(parent_path, (*children, path.resolve()))
        values, sweep = values | inherited[0], sweep | inherited[1]
    axes = content.pop("sweep", None) or {}
    if not isinstance(axes, dict):
        raise UserError(f"{path}: `sweep` must map keys to lists, as in `seed: [0, 1, 2]`.")
    values |= {key: typed_value(key, text, str(path)) for key, text in flatten(content).items()}
    return values, sweep | axes


def resolve(config: Config) -> Config:
    """Check a config, and make its paths absolute so that it holds in any working folder."""
    check_config(config)
    return absolute_paths(config)


def absolute_paths(config: Config) -> Config:
    flat = flatten(config)
    paths = {key: Path(flat[key]).expanduser() for key in PATH_KEYS if flat[key] is not None}
    for key in ("data.manifest", "data.readings", "data.masks"):
        if key in paths and "data.root" in paths and not paths[key].exists():
            paths[key] = paths["data.root"] / paths[key]
    return with_values(config, {key: str(path.absolute()) for key, path in paths.items()})


def load_config(name: str, overrides: Sequence[str] = ()) -> Config:
    recipe = load_recipe(name, overrides)
    if recipe.sweep:
        raise UserError(f"{name} describes a sweep. Run it with `crohnlab sweep --config {name}`.")
    return resolve(recipe.config)


def read_saved_config(path: Path) -> Config:
    """A run's own config. Settings added since it was saved take their defaults."""
    return with_values(Config(), _read_with_parents(path, ())[0])


def save_config(path: Path, config: Config) -> None:
    write_text(path, yaml.safe_dump(asdict(config), sort_keys=False, allow_unicode=True))
