"""Takes the paths out of settings that leave the machine, since a path may name a patient."""

import re
from dataclasses import is_dataclass, replace
from typing import Any

_FILE_SUFFIXES = (
    r"pth?|ckpt|bin|safetensors|onnx|np[yz]|pkl|h5|[ct]sv|xlsx|json|ya?ml|txt|png|jpe?g"
)
_LIKE_A_PATH = re.compile(rf"[/\\]|^~|\.({_FILE_SUFFIXES})$")
_PUBLISHED_NETWORK = ("hf-hub:", "hf_hub:")  # timm's names for these have a slash


def without_paths(value: Any, placeholder: str) -> Any:
    """A setting with `placeholder` for any text in it that has a slash or ends like a file's name.

    A user's own classes may take paths anywhere among their arguments.
    """
    if isinstance(value, str):
        is_path = _LIKE_A_PATH.search(value) and not value.startswith(_PUBLISHED_NETWORK)
        return placeholder if is_path else value
    if isinstance(value, list):
        return [without_paths(item, placeholder) for item in value]
    if isinstance(value, dict):
        return {key: without_paths(item, placeholder) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **without_paths(vars(value), placeholder))
    return value
