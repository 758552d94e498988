"""Lays out small line charts, which the page's template draws as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .wording import duration

WIDTH, HEIGHT = 340, 170
LEFT, RIGHT, TOP, BOTTOM = 42, WIDTH - 16, 10, HEIGHT - 24

_MOST_TICKS = 4
"""The labels of more ticks than this would run into one another."""
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200)
"""The round numbers of seconds that may lie between two ticks."""
_DAY = 86400

Points = Sequence[tuple[float, float]]
Ticks = list[tuple[float, str]]


@dataclass(frozen=True, slots=True)
class Chart:
    """A laid-out chart, in the SVG's own coordinates."""

    title: str
    line: str
    area: str
    x_ticks: Ticks
    y_ticks: Ticks


def over_time(
    title: str, points: Points, seconds: float, *, steps: bool = False, percent: bool = False
) -> Chart:
    """Lays out a chart whose x axis is the campaign's time. `steps` draws a staircase."""
    rough = seconds / (_MOST_TICKS + 1)
    step = next((s for s in _TIME_STEPS if s >= rough), None) or _round_step(rough / _DAY) * _DAY
    if percent:
        return _chart(title, points, (seconds, step, duration), (100, 25, "{:.0f}%".format), steps)
    return _chart(title, points, (seconds, step, duration), _count_axis(points), steps)


def over_tests(title: str, points: Points) -> Chart:
    """Lays out a staircase whose x axis is the number of tests that a reduction ran."""
    tests = points[-1][0]
    x_axis = (tests, _round_step(tests / (_MOST_TICKS + 1)), _short)
    return _chart(title, points, x_axis, _count_axis(points), steps=True)


_Axis = tuple[float, float, Callable[[float], str]]
"""An axis's end, the distance between its ticks, and how a tick is labelled."""


def _count_axis(points: Points) -> _Axis:
    highest = max([1.0, *(y for _, y in points)])
    step = _round_step(highest / _MOST_TICKS)
    return math.ceil(highest / step) * step, step, _short


def _chart(title: str, points: Points, x_axis: _Axis, y_axis: _Axis, steps: bool) -> Chart:
    def x_of(value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * value / (x_axis[0] or 1), 1)

    def y_of(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / y_axis[0], 1)

    placed = [(x_of(x), y_of(y)) for x, y in points] or [(LEFT, BOTTOM)]
    line = "M{},{}".format(*placed[0]) + "".join(
        f"H{x}V{y}" if steps else f"L{x},{y}" for x, y in placed[1:]
    )
    line += f"H{RIGHT}"
    area = f"{line}V{BOTTOM}H{placed[0][0]}Z"
    return Chart(title, line, area, _ticks(x_axis, x_of), _ticks(y_axis, y_of))


def _ticks(axis: _Axis, place: Callable[[float], float]) -> Ticks:
    end, step, write = axis
    return [(place(k * step), write(k * step)) for k in range(int(end / step) + 1)]


def _round_step(least: float) -> float:
    """Returns the first of 1, 2, 5, 10, 20 and so on that is large enough."""
    magnitude = 10.0 ** math.floor(math.log10(max(least, 1)))
    return next(m * magnitude for m in (1, 2, 5, 10) if m * magnitude >= least)


def _short(number: float) -> str:
    for size, letter in ((1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:g}{letter}"
    return f"{number:g}"
