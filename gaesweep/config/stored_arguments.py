"""The stored form of the arguments of an environment and its wrappers: plain YAML, with no secret.

A tuple is `{_tuple_: [...]}`. A Placeholder is `{_expression_: ..., _text_: ..., _location_: ...}`.
"""

from typing import Any

from gaesweep.config.paths import expand_aliases
from gaesweep.config.placeholders import (
    Placeholder,
    extract_placeholders,
    insert_placeholders,
)
from gaesweep.config.trees import Location
from gaesweep.errors import InputError
lazy from gaesweep.config.interpolation import open_interpolator


def serialize_arguments(
    arguments: dict[str, Any], placeholders: dict[Location, Placeholder], context: dict[str, Any]
) -> dict[str, Any]:
    """Return the stored form of `arguments`.

    Args:
        arguments: `kwargs` and `wrappers`, as in EnvConfig.
        placeholders: By location in `arguments`, the values to omit.
        context: The unresolved settings that the expressions of `placeholders` may refer to.
    """
    stored = _serialize_value(insert_placeholders(arguments, placeholders))
    return stored | {"context": context} if context else stored


def deserialize_arguments(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of an EnvConfig, with each expression in `stored` resolved and verified."""
    arguments = {name: stored[name] for name in ("kwargs", "wrappers")}
    values, placeholders = extract_placeholders(
        _deserialize_value(arguments, stored.get("context", {}))
    )
    return {**stored, **values, "placeholders": placeholders}


def _serialize_value(value: Any) -> Any:
    match value:
        case Placeholder(text=text, expression=expression, location=location):
            return {"_expression_": expression, "_text_": text, "_location_": list(location)}
        case tuple():
            return {"_tuple_": _serialize_value(list(value))}
        case list():
            return list(map(_serialize_value, value))
        case dict():
            return {name: _serialize_value(item) for name, item in value.items()}
    return value


def _deserialize_value(value: Any, context: dict[str, Any]) -> Any:
    match value:
        case {"_expression_": expression, "_text_": text, "_location_": []}:
            return Placeholder(expand_aliases(expression), text, expression)
        case {"_expression_": expression, "_text_": text, "_location_": location}:
            return _resolve_secret(expression, text, tuple(location), context)
        case {"_tuple_": items}:
            return tuple(_deserialize_value(items, context))
        case list():
            return [_deserialize_value(item, context) for item in value]
        case dict():
            return {name: _deserialize_value(item, context) for name, item in value.items()}
    return value


def _resolve_secret(
    expression: str, text: str, location: Location, context: dict[str, Any]
) -> Placeholder:
    with open_interpolator() as interpolator:
        interpolator.set_settings(context)
        secret = interpolator.resolve_secret(location, expression)
    if secret.text != text:
        raise InputError(
            f"{expression} in {location[0]} does not have the value that it had in training "
            f"(expected {text}, got {secret.text}). Set the environment variable as it was then."
        )
    return secret
