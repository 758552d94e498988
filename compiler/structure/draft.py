"""A module while it is being restructured."""

from dataclasses import replace

from ..ir import Module, Names, Type, Variable


class Draft:
    """The blocks and variables of one body, which the passes edit in place."""

    def __init__(self, module: Module) -> None:
        self._origin = module
        self.blocks = list(module.blocks)
        self.labels = Names(block.label for block in module.blocks)
        self._variables = list(module.variables)
        self._names = Names(module.storage())

    @property
    def module(self) -> Module:
        """The body as it is now."""
        return replace(self._origin, blocks=tuple(self.blocks), variables=tuple(self._variables))

    def declare(self, stem: str, type_: Type) -> str:
        """Adds a variable with a fresh name, and returns that name."""
        name = self._names.fresh(stem)
        self._variables.append(Variable(name, type_))
        return name
