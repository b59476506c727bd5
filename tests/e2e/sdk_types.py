"""Examples of the SDKs' request types, made from the types themselves."""

import types
import typing

import typing_extensions as te

WORD = "heron"


def members(union):
    """The types of a union, through every alias and wrapper."""
    origin = te.get_origin(union)
    if origin in (te.Required, te.NotRequired, te.Annotated):
        return members(te.get_args(union)[0])
    if origin in (typing.Union, types.UnionType):
        return [member for argument in te.get_args(union) for member in members(argument)]
    if hasattr(union, "__value__"):
        return members(union.__value__)
    # A model is a reply's type, which some unions accept in place of the matching request type.
    return [] if union is type(None) or hasattr(union, "model_fields") else [union]


def fields(kind):
    return te.get_type_hints(kind, include_extras=True)


def items_of(kind, field):
    """The union of what the list in a field may hold."""
    lists = [member for member in members(fields(kind)[field]) if te.get_args(member)]
    return typing.Union[tuple(te.get_args(each)[0] for each in lists)]  # noqa: UP007 (made at run time)


def example(union, is_full, depth=6):
    """The first member of each union, with the required fields or with all."""
    kind = next(iter(members(union)), dict)
    origin = te.get_origin(kind) or kind
    if origin is typing.Literal:
        return te.get_args(kind)[0]
    if te.is_typeddict(kind):
        return {
            name: example(field, is_full, depth - 1)
            for name, field in fields(kind).items()
            if name == "type" or te.get_origin(field) is te.Required or (is_full and depth > 0)
        }
    if origin is not dict and te.get_args(kind):
        return [example(te.get_args(kind)[0], is_full, depth)]
    return {str: WORD, int: 1, float: 1.0, bool: False}.get(origin, {})


def examples(union, is_full):
    """One for each value that `type`, or else `role`, can have in the union."""
    for kind in filter(te.is_typeddict, members(union)):
        made = example(kind, is_full)
        tag = next((name for name in ("type", "role") if name in fields(kind)), None)
        values = [value for each in members(fields(kind).get(tag, str)) for value in te.get_args(each)]
        for value in values:
            yield value, made | {tag: value}
        if not values:
            yield kind.__name__, made
