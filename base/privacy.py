"""Keeps a file that is derived from others no more readable than they are."""

import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Privacy:
    """Who may read the sources of a file. Each source is held as its mode and its group."""

    sources: frozenset[tuple[int, int]] = frozenset()

    def including(self, *paths: Path) -> "Privacy":
        """Adds more sources. A missing file, a pipe or a device restricts nothing."""
        sources = set(self.sources)
        for path in paths:
            with suppress(OSError):
                status = path.stat()
                if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
                    sources.add((status.st_mode, status.st_gid))
        return Privacy(frozenset(sources))

    def allowed(self, group: int | None = None) -> int:
        """Returns the permission bits that a derived file may have, if it belongs to `group`.

        A source that only its group may read says nothing in favour of another group. With no
        `group`, the file is assumed to have the group of its sources.
        """
        bits = 0o777
        for mode, own_group in self.sources:
            if mode & stat.S_IROTH:
                continue
            bits &= ~stat.S_IRWXO
            if not mode & stat.S_IRGRP or group not in (None, own_group):
                bits &= ~stat.S_IRWXG
        return bits

    def restrict(self, path: Path) -> None:
        """Takes from a file or a folder the permissions that its sources do not give."""
        status = path.stat()
        if excess := status.st_mode & 0o777 & ~self.allowed(status.st_gid):
            path.chmod(stat.S_IMODE(status.st_mode) & ~excess)

    def make_folder(self, path: Path) -> None:
        """Makes a folder for derived files, or restricts the one that is there."""
        path.mkdir(self.allowed(), exist_ok=True)
        self.restrict(path)


PUBLIC = Privacy()
