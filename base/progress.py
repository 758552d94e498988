"""Says now and then that long work is going on, in lines that suit a log as well as a terminal."""

import time
from collections.abc import Callable

_FIRST_SECONDS, _LONGEST_SECONDS = 3.0, 60.0
"""Quick work stays silent. The pause then doubles up to a minute, to keep a long log short."""


class Progress:
    """Takes a message at each step of the work, and passes one on to `notify` when it is due."""

    def __init__(
        self, notify: Callable[[str], None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._notify, self._clock = notify, clock
        self._started, self._pause = clock(), _FIRST_SECONDS
        self._due = self._started + self._pause

    def __call__(self, message: str) -> None:
        now = self._clock()
        if now >= self._due:
            self._pause = min(2 * self._pause, _LONGEST_SECONDS)
            self._due = now + self._pause
            self._notify(f"{now - self._started:.0f} s: {message}")
