"""What the tests of campaigns on a scripted compiler share."""

from pathlib import Path
from xml.etree import ElementTree

from cfgcut.fuzz.campaign.run import Observer, run_campaign
from cfgcut.fuzz.campaign.settings import RunOptions, Settings

SMALL = Settings(blocks=4, profile="reducible", features=())
WRONG_LE, WRONG_XOR = "s/icmp ule/icmp ugt/", "s/ xor i32 / or i32 /"
THREE_FUNCTIONS = "[ $(grep -c '^define.*@f[0-9]*(' \"$1\") -ge 3 ]"


class Notes(Observer):
    def __init__(self):
        self.lines = []

    def note(self, text):
        self.lines.append(text)


def run(folder, settings, observer=None, **options):
    return run_campaign(Path(folder), settings, RunOptions(**{"jobs": 1, **options}), observer)


def junit(folder):
    return ElementTree.parse(Path(folder, "junit.xml")).getroot()


def cures(summary):
    return sorted(cure for cause in summary.new_causes for cure in cause.evidence.cures)
