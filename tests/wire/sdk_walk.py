"""List what an SDK's types can say that our readers never mention."""

import ast
import enum
import inspect
import typing

from pydantic import BaseModel


def words_in(*modules):
    """Every string that these modules' code holds. A comment or a docstring is not handling."""
    nodes = (node for module in modules for node in ast.walk(ast.parse(inspect.getsource(module))))
    return {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}


def unmentioned(root, handled):
    """Walk down through all that is handled. Give each other kind, field and fixed value."""
    found, seen, todo = set(), set(), [root]
    while todo:
        for model in _inside(todo.pop(), BaseModel):
            if model in seen:
                continue
            seen.add(model)
            model.model_rebuild()
            fields = {each.alias or name: each for name, each in model.model_fields.items()}
            kinds = _values(fields["type"].annotation) if "type" in fields else set()
            if kinds and not kinds & handled:
                found |= {f"type={kind}" for kind in kinds}
                continue
            for name, each in fields.items():
                if name not in handled:
                    found.add(name)
                elif name != "model":  # Its fixed values are the models' names.
                    found |= {f"{name}={value}" for value in _values(each.annotation) - handled}
                    todo.append(each.annotation)
    return found


def kinds_in(union):
    """Each member of a union, by its `type`."""
    members = _inside(union, BaseModel)
    return {kind: m for m in members for kind in _values(m.model_fields["type"].annotation)}


def _inside(annotation, base):
    if isinstance(annotation, type) and issubclass(annotation, base):
        return [annotation]
    return [each for inner in _arguments(annotation) for each in _inside(inner, base)]


def _arguments(annotation):
    is_alias = hasattr(annotation, "__value__")
    return [annotation.__value__] if is_alias else typing.get_args(annotation)


def _values(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return set(typing.get_args(annotation))
    if isinstance(annotation, enum.EnumType):
        return {member.value for member in annotation}
    return {value for inner in _arguments(annotation) for value in _values(inner)}
