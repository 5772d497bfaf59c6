"""From a recipe, the recipes that it extends, and overrides, to a checked `Config`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from crohnlab.config.checks import check_config
from crohnlab.config.data_settings import KEYS_BELOW_ROOT, DataConfig
from crohnlab.config.schema import PATH_KEYS, Config
from crohnlab.config.settings import flatten, takes_yaml, typed_values, with_values
from crohnlab.config.yaml_text import parse_yaml, read_yaml
from crohnlab.errors import UserError, suggestion
from crohnlab.files.atomic import write_text

AXIS_PREFIX = "sweep."


def shipped_recipes() -> dict[str, Path]:
    """The files of `experiments/`, by name."""
    package = Path(__file__).parents[1]
    # A wheel has the recipes inside the package, and a checkout beside it.
    folder = package / "experiments"
    folder = folder if folder.is_dir() else package.parent / "experiments"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_recipe(name: str, beside: Path = Path(), extending: Path | None = None) -> Path:
    """The file that `name` stands for: one of the user's, or else a shipped recipe."""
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
    """A config that has not been checked yet, and the axes of its sweep as text."""

    config: Config
    sweep: dict[str, Any]


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Read a recipe with all that it extends, and apply `key=value` overrides."""
    path = find_recipe(name)
    values, sweep = _read_with_parents(path, ())
    from_file = dict(values)
    for key, text in map(_parse_override, overrides):
        if key.startswith(AXIS_PREFIX):
            sweep[key.removeprefix(AXIS_PREFIX)] = text
        else:
            values |= typed_values({key: text}, "Command line")
            sweep.pop(key, None)  # a value that the user typed pins its axis
    values |= _moved_with_root(from_file, values)
    values.setdefault("out", f"runs/{path.stem}")
    sweep = {axis: levels for axis, levels in sweep.items() if levels != "null"}
    return Recipe(with_values(Config(), values), sweep)


def _moved_with_root(before: dict[str, Any], now: dict[str, Any]) -> dict[str, str]:
    """Someone who points a saved config at their own copy of the data means its tables too."""
    manifest = before.get("data.manifest")
    old_root = before.get("data.root") or (manifest and Path(manifest).parent)
    if not (old_root and now.get("data.root") and Path(old_root).is_absolute()):
        return {}
    return {
        key: str(Path(now["data.root"], Path(path).relative_to(old_root)))
        for key in KEYS_BELOW_ROOT
        if (path := before.get(key)) and path == now[key] and Path(path).is_relative_to(old_root)
    }


def with_overrides(config: Config, overrides: Sequence[str]) -> Config:
    """A copy of `config` with settings as they are typed on the command line."""
    return with_values(config, typed_values(dict(map(_parse_override, overrides)), "Command line"))


def _parse_override(override: str) -> tuple[str, Any]:
    key, equals, text = override.partition("=")
    if not equals:
        raise UserError(f"'{override}' is not a setting. Write key=value, as in data.size=160.")
    is_yaml = key.startswith(AXIS_PREFIX) or takes_yaml(key, text)
    return key, parse_yaml(text, override) if is_yaml else text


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
    values |= typed_values(content, str(path))
    return values, sweep | axes


def resolve(config: Config) -> Config:
    """Check a config, and make its paths absolute so that it holds in any working folder."""
    check_config(config)
    return absolute_paths(config)


def absolute_paths(config: Config) -> Config:
    """A copy of `config` whose paths hold in any working folder."""
    flat = flatten(config)
    paths = {key: Path(flat[key]).expanduser() for key in PATH_KEYS if flat[key] is not None}
    for key in KEYS_BELOW_ROOT:
        if key in paths and "data.root" in paths and not _is_here(paths[key]):
            paths[key] = paths["data.root"] / paths[key]
    return with_values(config, {key: str(path.absolute()) for key, path in paths.items()})


def _is_here(path: Path) -> bool:
    """A workbook's path may end in `#WORKSHEET`."""
    return path.exists() or Path(str(path).rpartition("#")[0] or path).exists()


def load_config(name: str, overrides: Sequence[str] = ()) -> Config:
    """The checked config of a recipe for one run.

    Example:
        >>> load_config("quick", ["data.root=study", "optim.lr=1e-3"]).optim.lr
        0.001
    """
    recipe = load_recipe(name, overrides)
    if recipe.sweep:
        raise UserError(f"{name} describes a sweep. Run it with `crohnlab sweep --config {name}`.")
    return resolve(recipe.config)


def data_settings(**given: Any) -> DataConfig:
    """The checked `data` section, from a script's keyword arguments in place of a file's text."""

    def as_text(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(key): as_text(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [as_text(item) for item in value]
        return "null" if value is None else str(value)

    return resolve(with_values(Config(), typed_values(as_text(given), "Arguments", "data."))).data


def read_saved_config(path: Path) -> Config:
    """A run's own config. Settings added since it was saved take their defaults."""
    return with_values(Config(), _read_with_parents(path, ())[0])


def save_config(path: Path, config: Config) -> None:
    """Write every setting, as a recipe that `fit` can be given again."""
    write_text(path, yaml.safe_dump(asdict(config), sort_keys=False, allow_unicode=True))
