"""The command line: arguments, progress and messages."""

from ..base import moved

moved.install()
