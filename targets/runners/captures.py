"""Judges what a compiler or a driver makes of a captured compute shader."""

import json
from contextlib import suppress
from dataclasses import replace

from ...reducer.errors import FormatError
from ...reducer.formats.table import parse_document
from ...reducer.meaning.report import WitnessReport, input_lines
from ...reducer.meaning.runs import Agreement, Doubt, Witness
from ...reducer.shaders.blocks import Shader
from ...reducer.shaders.devices import Mishap, NoResult, departure
from ...reducer.shaders.meaning import ShaderMeaning, ShaderRun
from ...reducer.shaders.results import Mismatch
from ..chain.opinions import DRIVER
from ..chain.runner import lost_interface, not_run, wrong_result
from ..chain.stages import Shell, tool_failure
from ..oracles.shaders import CaptureRuns, runs_of
from ..verdict import PASSED, Verdict, invalid
from .shader_devices import ShaderDevices, scripted_run


def on_driver(code: bytes, devices: ShaderDevices) -> Verdict:
    """Holds the first device, which is under test, to the interpreter."""
    wanted, device, unjudged = runs_of(code), devices.first, []
    for run in wanted.runs:
        found = departure(device, run.module, run.execution)
        if found is None:
            continue
        if isinstance(found, NoResult) and found.mishap is Mishap.UNFIT:
            unjudged.append(f"{device.title} cannot run it: {found}")
        elif isinstance(found, NoResult) and found.mishap is Mishap.REFUSES:
            return tool_failure(device.death)
        else:
            return _with_second_opinion(wanted, run, found, devices)
    if shortfall := wanted.shortfall(unjudged):
        return invalid(shortfall)
    return replace(PASSED, detail=wanted.extent(unjudged))


def _with_second_opinion(
    wanted: CaptureRuns, run: ShaderRun, found: Mismatch | NoResult, devices: ShaderDevices
) -> Verdict:
    """Blames the driver, unless the other drivers too depart from the interpreter."""
    opinion, dissent = "No other driver here could run it, so this rests on the interpreter.", None
    for other in devices.others():
        own = departure(other, run.module, run.execution)
        if own is None:
            opinion, dissent = f"On {other.title}, the result is right.", None
            break
        if isinstance(own, Mismatch):
            dissent = f"{other.title} leaves {own}"
    what = f"it leaves {found}" if isinstance(found, Mismatch) else str(found)
    if dissent:
        return invalid(f"on the driver {what}; but {dissent}, so suspect cfgcut")
    detail = _with_inputs(wanted, run, f"on the driver, {what}", opinion)
    return _wrong(wanted, run, detail).blaming(DRIVER)


def after_compiler(code: bytes, output: bytes, devices: ShaderDevices, on_device: bool) -> Verdict:
    """Holds a compiler's output to its input. A driver must confirm a difference, if one can.

    The output is interpreted. The first device runs it where that decides nothing, and with
    `on_device` also where it shows no difference.
    """
    wanted, unjudged = runs_of(code), []
    source = wanted.meaning
    if source is None or not wanted.runs:
        return not_run(wanted.shortfall() or "")
    try:
        compiled = source.of(parse_document(output))
    except FormatError as error:
        return invalid(f"cfgcut cannot read the output: {error}")
    if compiled is None:
        return lost_interface(f"it has no compute entry point {source.entry}")
    for run in sorted(wanted.runs, key=lambda run: run is not wanted.failing):
        found = compiled.compare(run)
        if isinstance(found, Witness):
            return _controlled(wanted, compiled, found, devices)
        is_undecided = isinstance(found, Doubt) or bool(found.left_open)
        if not (on_device or is_undecided):
            continue
        shown = departure(devices.first, compiled.module, run.execution)
        if isinstance(shown, Mismatch):
            return _shown_by_device(wanted, compiled, run, shown, devices, is_undecided)
        if shown and isinstance(found, Doubt):
            unjudged.append(found.reason)
    if shortfall := wanted.shortfall():
        return not_run(shortfall)
    if shortfall := wanted.shortfall(unjudged):
        return invalid(f"the input can be run and the output cannot, since {shortfall}")
    return replace(PASSED, detail=wanted.extent(unjudged))


def spares_failing_input(code: bytes, output: bytes) -> bool:
    """Whether an output is right on the input on which another output of the capture went wrong.

    That is all that the search for the guilty pass needs to know of an earlier pass.
    """
    wanted = runs_of(code)
    if wanted.meaning is None or wanted.failing is None:
        return False
    with suppress(FormatError):
        compiled = wanted.meaning.of(parse_document(output))
        return compiled is not None and isinstance(compiled.compare(wanted.failing), Agreement)
    return False


def _controlled(
    wanted: CaptureRuns, compiled: ShaderMeaning, found: Witness[ShaderRun], devices: ShaderDevices
) -> Verdict:
    assert wanted.meaning
    report = WitnessReport(wanted.meaning, found)
    controlled = wanted.meaning.confirmed(found, compiled, devices)
    if controlled.objection:
        return invalid(f"the output differs, but {controlled.objection}\n{report}")
    remark = (
        f"\nNo driver could confirm it: {controlled.not_native}" if controlled.not_native else ""
    )
    return _wrong(wanted, found.before, f"{report}{remark}")


def _shown_by_device(
    wanted: CaptureRuns,
    compiled: ShaderMeaning,
    run: ShaderRun,
    shown: Mismatch,
    devices: ShaderDevices,
    is_undecided: bool,
) -> Verdict:
    """Blames the compiler if the interpreter cannot clear it, and a second driver agrees."""
    what = f"on {devices.first.title}, the output leaves {shown}"
    if not is_undecided:
        return invalid(f"the device is at fault: {what}")
    if departure(devices.first, run.module, run.execution):
        return invalid(f"{what}, but that device gets the input wrong too")
    for other in devices.others():
        if isinstance(departure(other, compiled.module, run.execution), Mismatch):
            return _wrong(wanted, run, _with_inputs(wanted, run, what))
    return invalid(f"{what}, but neither the interpreter nor another driver shows that")


def _with_inputs(wanted: CaptureRuns, run: ShaderRun, *lines: str) -> str:
    meaning = wanted.meaning
    assert meaning
    as_file = f"for --input: {json.dumps(meaning.input_of(run).as_json())}"
    return "\n".join([*input_lines(meaning.entry, meaning.account(run)), *lines, as_file])


def _wrong(wanted: CaptureRuns, run: ShaderRun, detail: str) -> Verdict:
    wanted.failing, verdict = run, wrong_result(detail)
    assert verdict.failure
    return verdict.with_failure(replace(verdict.failure, latitude=wanted.latitude))


def reproducer(code: bytes, file: str, adapter: str) -> Shell | None:
    """Returns a command that runs a file on the input on which the capture last went wrong."""
    wanted = runs_of(code)
    run = wanted.failing or next(iter(wanted.runs), None)
    if run is None:
        return None
    assert isinstance(run.module.shader, Shader)
    return scripted_run(file, adapter, run.module.shader, run.execution)
