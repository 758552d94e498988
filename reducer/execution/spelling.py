"""Spells a module's types and parameters for another, which is linked with it on the host."""

import re

from .allowed import CONVENTION
from .checks import pointee
from .module import LoadedModule
from .types import SizedType

_PASSING = re.compile(r"(?<![\w.])(?:zeroext|signext|inreg|nest|swiftself|swiftasync)(?![\w.])")


def spelled(type_: SizedType) -> str:
    """Spells a type without the module's names. The host has one address space."""
    if type_.kind == "pointer":
        return "ptr"
    if type_.kind == "struct":
        return bracketed(type_, ", ".join(map(spelled, type_.members)))
    if type_.kind in ("vector", "array"):
        return bracketed(type_, f"{type_.count} x {spelled(type_.members[0])}")
    return type_.text


def bracketed(type_: SizedType, inside: str) -> str:
    if type_.kind == "struct":
        return f"<{{ {inside} }}>" if type_.text.startswith("<") else f"{{ {inside} }}"
    return f"<{inside}>" if type_.kind == "vector" else f"[{inside}]"


def passed_as(module: LoadedModule, parameter: str) -> str:
    """Returns a parameter's type, with the attributes that say where it is passed."""
    words = [spelled(module.types.first(parameter)), *_PASSING.findall(parameter)]
    kind = re.search(r"\b(byval|sret) ?\(", parameter)
    if kind and (type_ := pointee(parameter, module)):
        words += [f"{kind[1]}({spelled(type_)})", *re.findall(r"\balign \d+", parameter)]
    return " ".join(words)


def returned_as(module: LoadedModule, before: str) -> str:
    """Returns a function's result type, with its convention and what says how it is passed."""
    words = [*CONVENTION.findall(before), *_PASSING.findall(before)]
    return " ".join([*words, spelled(module.types.first(before))])
