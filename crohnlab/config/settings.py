"""A config seen as flat, dotted keys: converting, setting and comparing them."""

import dataclasses
from collections.abc import Mapping
from functools import cache, reduce
from typing import Any

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from crohnlab.config.schema import RESUMABLE_KEYS, Config
from crohnlab.errors import UserError, suggestion


def flatten(nested: Any, prefix: str = "") -> dict[str, Any]:
    """A config, or nested mappings, as {dotted key: value}."""
    flat: dict[str, Any] = {}
    for key, value in (nested if isinstance(nested, Mapping) else vars(nested)).items():
        if isinstance(value, Mapping) or dataclasses.is_dataclass(value):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


@cache
def _schema() -> DictConfig:
    return OmegaConf.structured(Config)


@cache
def _types() -> dict[str, Any]:
    def field_type(key: str) -> Any:
        return reduce(lambda owner, name: owner.__annotations__[name], key.split("."), Config)

    return {key: field_type(key) for key in flatten(Config())}


def is_list(key: str) -> bool:
    return str(_types().get(key)).startswith("list")


def typed_value(key: str, text: Any, source: str) -> Any:
    """Convert text to the type that the schema gives `key`.

    YAML's own guesses are never used: they turn the id 00130 into 88, and `no` into False.
    """
    if key not in _types():
        same_name = [known for known in _types() if known.split(".")[-1] == key.split(".")[-1]]
        hint = f"Did you mean '{same_name[0]}'?" if same_name else suggestion(key, _types())
        raise UserError(f"{source}: '{key}' is not a setting. {hint}")
    if "${" in str(text) or text == "???":
        raise UserError(f"{source}: {key} is '{text}', but interpolation is off. Give the value.")
    value = None if text in ("null", "~", "") else text
    if is_list(key) and isinstance(value, str):
        value = [item.strip() for item in value.split(",")]
    try:
        if _types()[key] is Any and value is not None:
            return yaml.safe_load(str(value).replace("'", ""))
        OmegaConf.update(_schema(), key, value, merge=False)
    except (OmegaConfBaseException, yaml.YAMLError) as error:
        kind = _types()[key]
        expected = kind.__name__ if isinstance(kind, type) else str(kind).replace("typing.", "")
        raise UserError(f"{source}: {key} cannot be '{text}'. Its type is {expected}.") from error
    converted = OmegaConf.select(_schema(), key)
    return OmegaConf.to_container(converted) if OmegaConf.is_config(converted) else converted


def with_values(config: Any, values: Mapping[str, Any]) -> Any:
    """A copy of `config` with typed values set at their dotted keys."""
    for key, value in values.items():
        name, _, rest = key.partition(".")
        changed = with_values(getattr(config, name), {rest: value}) if rest else value
        config = dataclasses.replace(config, **{name: changed})
    return config


def differences(stored: Config, wanted: Config) -> list[str]:
    """The settings that make two configs different experiments."""
    before = flatten(stored)
    return [
        f"{key} was {before[key]} and is now {value}"
        for key, value in flatten(wanted).items()
        if key not in RESUMABLE_KEYS and value != before[key]
    ]
