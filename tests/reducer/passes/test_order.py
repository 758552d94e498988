"""The order of the passes obeys the rules that their table states."""

import pytest

from cfgcut.reducer.passes import table

PHASES = [
    [entry.name for entry in phase]
    for phase in (
        table.OPENING,
        table.GRAPH,
        table.PAYLOAD,
        table.SELDOM,
        table.COSTLY,
        table.AFTER_INLINING,
    )
]


@pytest.mark.parametrize("rule", table.ORDER_RULES, ids=lambda rule: f"{rule.first}-{rule.then}")
def test_each_rule_holds(rule):
    phases = [names for names in PHASES if rule.first in names and rule.then in names]
    assert phases, "no phase has both passes, so the rule says nothing"
    for names in phases:
        assert names.index(rule.first) < names.index(rule.then), rule.reason


def test_every_pass_is_in_a_phase():
    assert {name for names in PHASES for name in names} == set(table.PASSES)
