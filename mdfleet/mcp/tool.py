"""Makes a tool of a function. Its docstring is the description, and its typed parameters are the arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any

import msgspec

from mdfleet import words
from mdfleet.api.fleet import Fleet
from mdfleet.errors import BadInput
from mdfleet.mcp.results import Json


class Effect(Enum):
    """What a tool does to the queue. Clients use this to decide when to ask their user first."""

    READS = auto()
    ADDS = auto()
    DESTROYS = auto()


class Tool:
    """The function's first parameter is the `Fleet`. A tool that is not `for_runs` is not offered inside a run."""

    def __init__(self, function: Callable[..., Json], effect: Effect, for_runs: bool = False) -> None:
        self.name = function.__name__
        self.description = " ".join(inspect.cleandoc(function.__doc__ or "").split())
        self.effect = effect
        self.for_runs = for_runs
        self._function = function
        _, *parameters = inspect.signature(function, eval_str=True).parameters.values()
        self._arguments = msgspec.defstruct(self.name, map(_field_of, parameters), forbid_unknown_fields=True)

    def schema(self) -> Json:
        _, schemas = msgspec.json.schema_components([self._arguments])
        schema: Json = schemas[self.name]
        del schema["title"]
        schema["properties"] = {name: _with_one_type(each) for name, each in schema["properties"].items()}
        return schema

    def call(self, fleet: Fleet, given: Mapping[str, object]) -> Json:
        """Some models give null for each argument that they leave out."""
        known = self.schema()["properties"]
        present = {name: value for name, value in given.items() if value is not None}
        for name, value in present.items():
            if name not in known:
                raise BadInput(f"{self.name} has no argument `{name}`", words.suggest(name, known) or "It takes none.")
            choices = known[name].get("enum")
            if choices and value not in choices:
                raise BadInput(f"`{name}` cannot be {value}", f"Use one of: {', '.join(choices)}.")
        try:
            arguments = msgspec.convert(present, self._arguments, strict=False)
        except msgspec.ValidationError as error:
            raise BadInput(f"{self.name} got a wrong argument: {error}", "Follow the tool's schema.") from None
        return self._function(fleet, **msgspec.structs.asdict(arguments))


def _with_one_type(argument: Json) -> Json:
    """Give an argument a plain `type`, and no empty default. Not every model's API takes all of JSON Schema."""
    if "anyOf" in argument:  # The other choice is null.
        argument |= argument.pop("anyOf")[0]
    if argument.get("default") in (None, ""):
        argument.pop("default", None)
    return {"type": "string", **argument}


def _field_of(parameter: inspect.Parameter) -> Any:
    if parameter.default is parameter.empty:
        return parameter.name, parameter.annotation
    return parameter.name, parameter.annotation, parameter.default
