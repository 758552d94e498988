"""The names of `cfgcut.targets` that `cfgcut.fuzz` offers too."""

from ..targets import PASSED as PASSED
from ..targets import Capture as Capture
from ..targets import Kind as Kind
from ..targets import Outcome as Outcome
from ..targets import Reproducer as Reproducer
from ..targets import Target as Target
from ..targets import TargetSpec as TargetSpec
from ..targets import Verdict as Verdict
from ..targets import Worker as Worker
from ..targets import failure as failure
from ..targets import invalid as invalid
from ..targets import render_module as render_module
