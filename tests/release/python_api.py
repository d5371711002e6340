"""Describe the classes in `mdfleet.__all__`, and those that an adapter is handed through them."""

import dataclasses
import enum
import inspect
import typing

import mdfleet


def describe():
    classes = {name: getattr(mdfleet, name) for name in mdfleet.__all__ if name != "__version__"}
    settings = typing.get_type_hints(mdfleet.Launch)["settings"]
    classes["Launch.settings"] = settings
    classes["Launch.settings.accounts[0]"] = typing.get_args(typing.get_type_hints(settings)["accounts"])[0]
    classes = {name: found for name, found in classes.items() if inspect.isclass(found)}
    return {name: _members(found) for name, found in classes.items() if not issubclass(found, Exception)}


def _members(cls):
    if issubclass(cls, enum.Enum):
        return {member.name: member.value for member in cls}
    members = {}
    if dataclasses.is_dataclass(cls):
        members["()"] = _parameters(cls)
        members["fields"] = {field.name: "field" for field in dataclasses.fields(cls)}
    for name in dir(cls):
        if name.startswith("_") or name in members.get("fields", ()):
            continue
        value = getattr(cls, name)
        if callable(value):
            members[f"{name}()"] = _parameters(value)
        elif isinstance(value, property):
            members[name] = "property"
        else:
            members[name] = repr(value)
    return members


def _parameters(function):
    """Such as ["text", "fault=None"]. A parameter that cannot be given by position starts with a star."""
    described = []
    for parameter in inspect.signature(function).parameters.values():
        text = parameter.name
        if parameter.kind is not parameter.POSITIONAL_OR_KEYWORD:
            text = f"*{text}"
        if parameter.name == "accounts":
            text += "=..."  # its default's repr names a private class
        elif parameter.default is not parameter.empty:
            text += f"={parameter.default!r}"
        described.append(text)
    return described
