"""What the tests of the capture formats share."""

import random
import subprocess

from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.reduction import reduce
from support import ROOT

SAMPLES = ROOT / "tests/reducer/formats/samples"


def sample(name):
    return parse_document((SAMPLES / name).read_bytes(), name)


def tool(*command, data):
    return subprocess.run(command, input=data, capture_output=True, check=False)


def assemble(text):
    done = tool(
        "spirv-as", "--target-env", "spv1.3", "--preserve-numeric-ids", "-", "-o", "-", data=text
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def shape(function):
    """The graph by position, with no labels."""
    place = {block.label: index for index, block in enumerate(function.blocks)}
    return [(str(b.ending), [place[target] for target in b.successors]) for b in function.blocks]


def candidates(document, seed, count, share=0.25):
    """What the reducer offers a test that accepts, at random, what keeps half the blocks."""
    rng, seen = random.Random(seed), []

    def test(candidate):
        seen.append(candidate)
        is_large = 2 * candidate.size().blocks >= document.size().blocks
        return len(seen) == 1 or (is_large and rng.random() < share)

    reduce(document, test, max_tests=count)
    assert len(seen) > 1, "the reducer offered no candidate"
    return seen[1:]
