"""Runs a cubin or PTX on an NVIDIA GPU."""

from ...base.process import Run
from ...compiler.devices.drivers import cuda
from ...reducer.symptoms import normalise
from ..verdict import Kind, Verdict, failure, invalid
from .driver import DriverRunner


class Nvidia(DriverRunner):
    """Runs a cubin, which the driver does not compile again."""

    name = "nvidia"
    suffixes: tuple[str, ...] = (".cubin",)
    script, package = cuda, "cuda.bindings.driver"
    remedy = "this needs an NVIDIA GPU and its driver, and pip install 'cfgcut[nvrtc]'"
    instances = 128  # four warps


class NeutralPtx(Nvidia):
    """Judges another compiler's PTX. The driver's optimiser has bugs of its own, so it is off."""

    suffixes = (".ptx",)
    remedy = "this needs an NVIDIA GPU and its driver, and pip install 'cfgcut[cuda]'"

    def __init__(self, adapter: str = "") -> None:
        super().__init__(adapter, "kernel", "0")

    def not_loaded(self, run: Run) -> Verdict:
        if run.status < 0 or run.timed_out:
            return invalid(f"the driver gives up on the output: {run.messages[-200:]}")
        cause = run.log.partition("\n")[0].rpartition(": ")[2]
        return failure(Kind.INVALID_OUTPUT, f"the driver refuses it: {normalise(cause)}", run.log)
