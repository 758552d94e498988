"""What defines a campaign, and what may differ between its runs."""

import json
import os
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

from ...base.errors import UserError
from ...base.limits import MAX_BLOCKS
from ...compiler.ir.features import EVERY_FEATURE
from ...targets.table import TARGETS
from ...targets.target import TargetSpec
from ...targets.workers.worker import DEFAULT_LIMITS, Limits
from ..generator import check_profile


@dataclass(frozen=True, slots=True)
class Settings:
    """The settings that decide which cases there are. A folder keeps the ones that it started with.

    None means the default. To resume, give the same settings or none at all.
    """

    targets: tuple[str, ...] | None = None
    fault: str | None = None
    options: tuple[tuple[str, str], ...] | None = None
    profile: str | None = None
    """The generator profile. By default, each target's own are used."""
    blocks: int | None = None
    """The blocks in each case. By default, the size varies from case to case."""
    seed: int | None = None
    guided: bool | None = None
    seeds: tuple[str, ...] | None = None
    """Paths of modules, or folders of them, whose graphs guidance starts from."""
    features: tuple[str, ...] | None = None
    """The generator features. By default all of them, or on resuming, those that it started with.
    """
    versus: tuple[tuple[str, str], ...] | None = None
    """Other values of options, such as an older tool, to try on each reduced case."""

    def with_defaults(self) -> "Settings":
        """Checks the settings, and fills in the defaults of a new campaign."""
        if self.profile is not None:
            check_profile(self.profile)
        if self.blocks is not None and not 1 <= self.blocks <= MAX_BLOCKS:
            raise UserError(f"a module has 1 to {MAX_BLOCKS:,} blocks, not {self.blocks:,}")
        if self.seeds and self.guided is False:
            raise UserError("only a guided campaign uses seed modules; leave out --unguided")
        return replace(
            self,
            targets=self.targets or ("reference",),
            seed=self.seed or 0,
            guided=bool(self.guided or self.seeds),
            features=EVERY_FEATURE if self.features is None else self.features,
        )

    def is_next_after(self, stored: "Settings") -> bool:
        """Whether these are a stored campaign's settings with another seed, as each night's are."""
        if self.seed is None or self.seed == stored.seed:
            return False
        return not replace(self, seed=stored.seed)._clashes_with(stored)

    def resuming(self, stored: "Settings", folder: Path) -> "Settings":
        """Returns the stored settings. Raises `UserError` if these ask for something else."""
        if clashes := self._clashes_with(stored):
            raise UserError(
                f"{folder}: this campaign has {'; '.join(clashes)}. "
                "To resume it, give the same settings or none; or choose another folder"
            )
        return stored

    def _clashes_with(self, stored: "Settings") -> list[str]:
        """Describes each setting that differs from the stored one."""
        wanted = stored if self == Settings() else self.with_defaults()
        if self.features is None:
            wanted = replace(wanted, features=stored.features)
        clashes = []
        for field in fields(self):
            new, old = getattr(wanted, field.name), getattr(stored, field.name)
            if _unordered(new) != _unordered(old):
                clashes.append(f"{field.name} {_shown(old)}, not {_shown(new)}")
        return clashes

    def specs(self) -> list[TargetSpec]:
        """Returns a spec for each target. Among several targets, an option goes to those that have
        it."""
        names, options = self.targets or (), self.options or ()
        has = {row.name: row.options for row in TARGETS}
        claimed = {key for name in names for key in has.get(name, ())}
        specs = []
        for name in names:
            own = {k: v for k, v in options if k not in claimed or k in has.get(name, ())}
            if self.profile == "irreducible" and "irreducible" in has.get(name, ()):
                own.setdefault("irreducible", "on")  # the profile asks for such graphs
            specs.append(TargetSpec(name, self.fault, tuple(own.items())))
        return specs

    def versus_for(self, target: str) -> tuple[tuple[str, str], ...]:
        """Returns the `versus` options that apply to a target, shared out as ordinary
        options are."""
        specs = [
            replace(self, options=(option,), profile=None).specs() for option in self.versus or ()
        ]
        return tuple(
            o for each in specs for spec in each if spec.name == target for o in spec.options
        )

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Settings":
        stored = json.loads(text)
        return cls(**{key: _frozen(value) for key, value in stored.items()})  # type: ignore[arg-type]


@dataclass(frozen=True, slots=True)
class RunOptions:
    """When one run stops, and what it runs on. With no limit, it goes on until interrupted."""

    seconds: float | None = None
    """The time limit of this run alone."""
    cases: int | None = None
    """The number of cases of all runs together, shared evenly among the targets."""
    max_findings: int | None = None
    """The number of findings of all runs together, apart from known ones."""
    reduce: bool = True
    jobs: int | None = None
    """The number of local workers. By default there is one for each core."""
    cluster: str | None = None
    """The address of a Dask scheduler, whose workers replace the local ones."""
    limits: Limits = DEFAULT_LIMITS
    known: tuple[Path, ...] = ()
    """Folders of fixtures. A failure that an open one there explains is only counted."""

    @property
    def workers(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.jobs or cores or 1


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _unordered(value: object) -> object:
    return frozenset(value) if isinstance(value, tuple) else value


def _shown(value: object) -> str:
    match value:
        case None:
            return "unset"
        case bool():
            return "on" if value else "off"
        case ():
            return "none"
        case tuple():
            return ", ".join("=".join(item) if isinstance(item, tuple) else item for item in value)
        case _:
            return str(value)
