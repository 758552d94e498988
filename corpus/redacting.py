"""A fixture as it may be saved and shared: with no value of an environment variable in it."""

from dataclasses import replace

from ..base.environment import Secrets
from .fixture import Fixture


def redacted(fixture: Fixture) -> tuple[Fixture, list[str]]:
    """Also gives the variables that its commands now need."""
    secrets = Secrets()
    # The commands come first, since they show which values to look for in the messages.
    fixture = replace(
        fixture,
        test=secrets.out_of_command(fixture.test),
        reproducer_command=secrets.out_of_command(fixture.reproducer_command),
    )
    fixture = replace(
        fixture,
        signature=fixture.signature and secrets.out_of_message(fixture.signature),
        symptom=secrets.out_of_message(fixture.symptom),
        diagnosis=secrets.out_of_message(fixture.diagnosis),
        output=secrets.out_of_message(fixture.output),
        target_version=secrets.out_of_message(fixture.target_version),
    )
    return fixture, sorted(secrets.variables)
