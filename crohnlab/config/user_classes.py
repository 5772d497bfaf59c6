"""Importing and calling the classes that a user's config names."""

import inspect
import pkgutil
import sys
import typing
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from crohnlab.config.schema import UserClass
from crohnlab.errors import UserError


def import_user_class(key: str, class_path: str) -> Any:
    """What `class_path` names, from an installed package or from the working folder."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # for good: loader and DDP processes import the class again
    try:
        return pkgutil.resolve_name(class_path)
    except Exception as error:  # importing runs the user's module, which may raise anything
        raise UserError(
            f"{key}: cannot import '{class_path}': {type(error).__name__}: {error}. Write it as "
            f"module.Class, for a module that is installed or lies in {here}."
        ) from error


def instantiate(key: str, named: UserClass, bases: tuple[type, ...], **extra: Any) -> Any:
    """Call the class that the setting `key` names, once it is known to give one of `bases`.

    A function is accepted if its return annotation says so, as torchvision's builders do. Among
    the arguments, a mapping with a `class_path` is built in the same way.
    """
    maker = import_user_class(key, str(named.class_path))
    if not _gives(maker, bases):
        wanted = " or ".join(f"{base.__module__.split('.')[0]}'s {base.__name__}" for base in bases)
        raise UserError(
            f"{key}: {named.class_path} is not a subclass of {wanted}, nor a function that is "
            "annotated to return one. Name such a class."
        )
    if given_twice := extra.keys() & named.init_args.keys():
        raise UserError(
            f"{key}: crohnlab sets {min(given_twice)} itself. Remove it from init_args."
        )
    arguments = {name: _built(key, value, bases) for name, value in named.init_args.items()} | extra
    try:
        return maker(**arguments)
    except Exception as error:
        needed = f" It must take {', '.join(extra)}." if extra else ""
        raise UserError(
            f"{key}: {named.class_path}({', '.join(f'{name}=...' for name in arguments)}) failed: "
            f"{type(error).__name__}: {error}.{needed} Check the class and its init_args."
        ) from error


def _built(key: str, value: Any, bases: tuple[type, ...]) -> Any:
    if isinstance(value, list):
        return [_built(key, item, bases) for item in value]
    if isinstance(value, dict) and "class_path" in value:
        return instantiate(key, UserClass(value["class_path"], value.get("init_args", {})), bases)
    return value


def _gives(maker: Callable[..., Any], bases: tuple[type, ...]) -> bool:
    made: Any = maker
    if inspect.isfunction(maker):
        with suppress(NameError):  # an annotation that exists only for type checkers
            made = typing.get_type_hints(maker).get("return")
    return inspect.isclass(made) and issubclass(made, bases)
