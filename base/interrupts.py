"""Turns the signals that ask a program to end into `KeyboardInterrupt`, so that it can tidy up."""

import math
import os
import signal
import time

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# A closing terminal or a service manager sends several signals at once. Only the first may count,
# or the next would break off the tidying. A person's second Ctrl-C comes later than this.
_BURST_SECONDS = 0.25

_last_raised = -math.inf


def raise_on_signals() -> None:
    """Makes `SIGINT`, `SIGTERM` and `SIGHUP` raise `KeyboardInterrupt`.

    A hang-up stays ignored under `nohup`, and forked children still die of these signals.
    """
    for number in _SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _interrupt)
    os.register_at_fork(after_in_child=die_of_signals)


def die_of_signals() -> None:
    """Undoes `raise_on_signals`, for native code that may never return to Python."""
    for number in _SIGNALS:
        if signal.getsignal(number) is _interrupt:
            signal.signal(number, signal.SIG_DFL)


def _interrupt(number: int, frame: object) -> None:
    global _last_raised
    if time.monotonic() - _last_raised > _BURST_SECONDS:
        _last_raised = time.monotonic()
        raise KeyboardInterrupt
