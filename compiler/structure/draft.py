"""A module while it is being restructured."""

from dataclasses import replace

from ..ir import Module, Names, Type, Variable


class Draft:
    """The passes edit this in place. `module` is what it holds now."""

    def __init__(self, module: Module) -> None:
        self._origin = module
        self.blocks = list(module.blocks)
        self.labels = Names(block.label for block in module.blocks)
        self._variables = list(module.variables)
        self._names = Names(module.storage())

    @property
    def module(self) -> Module:
        return replace(self._origin, blocks=tuple(self.blocks), variables=tuple(self._variables))

    def declare(self, stem: str, type_: Type) -> str:
        name = self._names.fresh(stem)
        self._variables.append(Variable(name, type_))
        return name
