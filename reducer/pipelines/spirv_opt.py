"""`spirv-opt`'s passes. Each is an option, and a recipe such as `-O` stands for a list of them."""

import re
from dataclasses import dataclass

from .pipeline import Pipeline

_BANNER = re.compile(r"^; IR (?:before pass (\S+)|after last pass)\n", re.M)


@dataclass(frozen=True)
class SpirvOptPipeline(Pipeline[str]):
    LISTING = "--print-all"
    """With this option, `spirv-opt` prints the module before each pass and after the last."""

    @classmethod
    def from_log(cls, log: str) -> "SpirvOptPipeline":
        """Returns the passes that were started, with each recipe spelt out."""
        return cls(tuple(f"--{name}" for name in _BANNER.findall(log) if name))

    @staticmethod
    def dumps(log: str) -> list[str]:
        """Returns what follows each banner: the input, and then the module after each pass."""
        return _BANNER.split(log)[2::2]

    def options(self) -> tuple[str, ...]:
        return self.passes

    def names(self) -> list[str]:
        return [option.lstrip("-").partition("=")[0] for option in self.passes]
