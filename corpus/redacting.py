"""Removes the values of environment variables from a fixture, so that it can be shared."""

from dataclasses import replace

from ..base.environment import Secrets
from .fixture import Fixture


def redacted(fixture: Fixture) -> tuple[Fixture, list[str]]:
    """Returns the fixture without such values, and the variables that its commands now need."""
    secrets = Secrets()
    # The commands come first, since they show which values to look for in the messages.
    test = secrets.out_of_command(fixture.test)
    command = secrets.out_of_command(fixture.reproducer_command)
    judge = fixture.judge
    if judge:
        judge = replace(judge, command=secrets.out_of_command(judge.command))
    if command != fixture.reproducer_command:  # the steps hold the same values, and no variables
        fixture = replace(fixture, reproducer_command=command, reproducer_steps=())
    fixture = replace(
        fixture,
        test=test,
        judge=judge,
        signature=fixture.signature and secrets.out_of_message(fixture.signature),
        symptom=secrets.out_of_message(fixture.symptom),
        diagnosis=secrets.out_of_message(fixture.diagnosis),
        output=secrets.out_of_message(fixture.output),
        target_version=secrets.out_of_message(fixture.target_version),
    )
    return fixture, sorted(secrets.variables)
