import os
import shlex
import subprocess

import pytest

from cfgcut.base.environment import Secrets

SHOW = "printenv TOKEN"


@pytest.mark.parametrize(
    "command",
    [
        f"TOKEN=abc {SHOW}",
        f"A=1 TOKEN='abc d' B=abc\\ e {SHOW}",
        f"env -u X 'TOKEN=abc d' {SHOW}",
        f"nice /usr/bin/env other=abc TOKEN=abcd {SHOW}",
        f'export TOKEN="abc\\$"; {SHOW}',
        f"TOKEN='$abc' OTHER='abc$1' {SHOW}",
        "word=abc; export word; printenv word",
        "VALUE=abc; echo $VALUE",
        f"if ! TOKEN=abc {SHOW}; then echo no; fi",
        f"TOKEN=abc {SHOW} && TOKEN=abcd {SHOW}",
        f'echo "$(TOKEN=abc {SHOW})" `TOKEN=abc {SHOW}`',
        f'sh -c "TOKEN=abc {SHOW}; echo $0"',
        shlex.join(
            ["sh", "-c", "said=$(bash -ec 'TOKEN=abc sh -c \"echo \\$TOKEN\"'); echo $said"]
        ),
        f"# it's a comment\nTOKEN=abc \\\n {SHOW}",
    ],
)
def test_a_command_loses_its_values_and_does_the_same_once_they_are_set(command):
    def run(text, variables):
        done = subprocess.run(text, shell=True, capture_output=True, env=os.environ | variables)
        return done.stdout

    secrets = Secrets()
    saved = secrets.out_of_command(command)
    assert "abc" not in saved and Secrets().out_of_command(saved) == saved
    assert b"abc" in run(command, {}) == run(saved, secrets.variables)


@pytest.mark.parametrize(
    "command",
    [
        "PATH=/my/bin:$PATH LLVM_DISABLE_SYMBOLIZATION=1 opt -passes=a",
        "clang -D NAME=value -DKEY=2 x.c && grep -q A=b x.ll",
        'count=5; OUT=$(opt "$1"); FILE="$1" COPY=$HOME ./test.sh',
    ],
)
def test_what_is_no_value_of_the_environment_stays(command):
    assert Secrets().out_of_command(command) == command


def test_a_secret_that_the_users_shell_has_expanded_is_put_back(monkeypatch):
    monkeypatch.setenv("CI_TOKEN", "s3cr3t-value")
    secrets = Secrets("PASSWORD=abc MODE=fast true")
    command = "sh -c 'echo --token=s3cr3t-value' && echo 'a s3cr3t-value'"
    saved = secrets.out_of_command(command)
    printed = subprocess.check_output(saved, shell=True, text=True)
    assert "s3cr3t" not in saved and printed == "--token=s3cr3t-value\na s3cr3t-value\n"
    said = secrets.out_of_message("fast abcd: bad s3cr3t-value, abc")
    assert said == "fast abcd: bad <*>, <*>"
