"""A config seen as flat, dotted keys: converting, setting and comparing them."""

import dataclasses
from collections.abc import Mapping
from functools import cache, reduce
from typing import Any

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from crohnlab.config.schema import RESUMABLE_KEYS, Arguments, Config, UserClass
from crohnlab.config.yaml_text import plain_text, with_evident_types
from crohnlab.errors import UserError, suggestion


def flatten(config: Any, prefix: str = "") -> dict[str, Any]:
    """A config, or a section of one, as {dotted key: value}."""
    flat: dict[str, Any] = {}
    for name, value in vars(config).items():
        if dataclasses.is_dataclass(value):
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


@cache
def _schema() -> DictConfig:
    return OmegaConf.structured(Config)


@cache
def _types() -> dict[str, Any]:
    def field_type(key: str) -> Any:
        return reduce(lambda owner, name: owner.__annotations__[name], key.split("."), Config)

    return {key: field_type(key) for key in flatten(Config())}


def _is_a(key: str, container: str) -> bool:
    return str(_types().get(key)).startswith(container)


def _mapping_of(key: str) -> str | None:
    """The setting that `key` is one entry of, as `data.map.Ulcer` is of `data.map`."""
    owners = (known for known in _types() if key.startswith(f"{known}."))
    return next((owner for owner in owners if _is_a(owner, "dict")), None)


def takes_yaml(key: str, text: str) -> bool:
    """Whether an override's text is YAML. Other text, such as a path, is taken as it is."""
    if _is_a(key, "list"):
        return text.startswith("[")
    if owner := _mapping_of(key):
        return _types()[owner] == Arguments
    return text.startswith("{") and (_is_a(key, "dict") or key not in _types())


def typed_values(content: Mapping[str, Any], source: str, prefix: str = "") -> dict[str, Any]:
    """Nested or dotted settings, as text, to {dotted key: value of the schema's type}."""
    values: dict[str, Any] = {}
    for name, text in content.items():
        key = f"{prefix}{name}"
        if isinstance(text, Mapping) and not _is_a(key, "dict") and not _mapping_of(key):
            values |= typed_values(text, source, f"{key}.")
        elif text == "null" and f"{key}.class_path" in _types() and key != "model":
            values |= {f"{key}.class_path": None, f"{key}.init_args": {}}
        else:
            values[key] = _typed_value(key, text, source)
    return values


def _typed_value(key: str, text: Any, source: str) -> Any:
    if "${" in str(text) or text == "???":
        raise UserError(f"{source}: {key} is '{text}', but interpolation is off. Give the value.")
    if owner := _mapping_of(key):
        return _typed_value(owner, {"entry": text}, source)["entry"]
    if key not in _types():
        same_name = [known for known in _types() if known.split(".")[-1] == key.split(".")[-1]]
        hint = f"Did you mean '{same_name[0]}'?" if same_name else suggestion(key, _types())
        raise UserError(f"{source}: '{key}' is not a setting. {hint}")
    kind, value = _types()[key], None if text in ("null", "~", "") else text
    if kind == list[UserClass]:
        return [_user_class(key, item, source) for item in _as_list(value or [])]
    if _is_a(key, "dict"):
        value = value or {}
        if kind == Arguments and isinstance(value, dict):
            return with_evident_types(value)
    if _is_a(key, "list") and isinstance(value, str):
        value = _as_list(value)
    try:
        if kind is Any and value is not None:
            return yaml.safe_load(str(value).replace("'", ""))
        OmegaConf.update(_schema(), key, plain_text(value), merge=False)
    except (OmegaConfBaseException, yaml.YAMLError) as error:
        expected = kind.__name__ if isinstance(kind, type) else str(kind).replace("typing.", "")
        raise UserError(f"{source}: {key} cannot be '{text}'. Its type is {expected}.") from error
    converted = OmegaConf.select(_schema(), key)
    return OmegaConf.to_container(converted) if OmegaConf.is_config(converted) else converted


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return value if isinstance(value, list) else [value]


def _user_class(key: str, item: Any, source: str) -> UserClass:
    item = {"class_path": item} if isinstance(item, str) else item
    is_valid = (
        isinstance(item, dict)
        and item.keys() <= {"class_path", "init_args"}
        and isinstance(item.get("class_path"), str)
        and isinstance(item.get("init_args", {}), dict)
    )
    if not is_valid:
        raise UserError(
            f"{source}: {key} cannot hold '{item}'. Write each item as "
            "{class_path: module.Class, init_args: {name: value}}."
        )
    return UserClass(str(item["class_path"]), with_evident_types(item.get("init_args", {})))


def with_values(config: Any, values: Mapping[str, Any]) -> Any:
    """A copy of `config` with typed values set at their dotted keys."""
    for key, value in values.items():
        if isinstance(config, dict):
            config = config | {key: value}
            continue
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
        if (key not in RESUMABLE_KEYS and value != before[key])
        or (key == "model.weights" and bool(value) != bool(before[key]))
    ]
