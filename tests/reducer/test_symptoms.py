import pytest

from cfgcut.reducer.symptoms import complaint, normalise, running_pass, symptom
from support import SAMPLES

DUMP = """\
Stack dump:
0.	Program arguments: opt -passes=a,b /tmp/x{n}/input.ll
1.	Running pass "function(a,b)" on module "/tmp/x{n}/input.ll"
2.	Running pass "b" on function "f{n}"
0  libLLVM.so.22.1 0x00007f59daab8{n} llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) + 54
1  libc.so.6       0x00007f59d5a5b{n}
2  libLLVM.so.22.1 0x00007f59dde18{n} llvm::Tree<llvm::Block, false>::root(int) const + {n}
3  libLLVM.so.22.1 0x00007f59dac24{n} llvm::FPPassManager::runOnFunction(llvm::Function&) + 646
"""
CASES = [
    (
        -6,
        "LLVM ERROR: Cannot select: t{n}: ch = brind t0, Constant:i64<{n}>\n",
        "Cannot select: brind",
    ),
    (1, "error: <unknown>:0:0: in function f{n} i32 (ptr): no alloca\n", "no alloca"),
    (
        1,
        "Odd alloca!\nllc: error: 'x{n}.ll': input module cannot be verified\n",
        "broken IR: Odd alloca",
    ),
    (-11, DUMP, "memory fault in Tree::root [b]"),
    (139, DUMP, "memory fault in Tree::root [b]"),
    (-6, "free(): invalid pointer\n" + DUMP, "memory fault in Tree::root [b]"),
    (-6, "LLVM ERROR: no way to %bb.{n}\n" + DUMP, "no way to %_ [b]"),
    (
        -6,
        "opt: /src/{n}/X.cpp:{n}: bool llvm::Hub<T>::fix(int) [with T = A]: "
        'Assertion `n > 0 && "Too few!"\' failed.\n',
        "assertion in Hub::fix: Too few",
    ),
    (
        -6,
        "Odd ending\nUNREACHABLE executed at /src/{n}/Merge.cpp:{n}!\n",
        "unreachable in Merge.cpp: Odd ending",
    ),
    (
        -6,
        "# After Sink\n*** Bad machine code: Killed but live ***\n- block: %bb.{n}\n"
        "LLVM ERROR: Found {n} machine code errors.\n"
        "2.\tRunning pass 'Verify generated machine code' on function '@f'\n",
        "bad machine code: Killed but live [Sink]",
    ),
    (
        -6,
        "Phi is odd!\n  %x.{n} = phi i1\nLLVM ERROR: Broken function found, compilation aborted!\n"
        '2.\tRunning pass "verify" on function "f"\n',
        "broken IR: Phi is odd",
    ),
    (
        1,
        "error: line {n}: block <ID> '{n}[%b{n}]' leaves <ID> {n}\n  %b{n} = OpLabel\n",
        "block %_ leaves %_",
    ),
    (101, "thread 'main' panicked at src/a.rs:{n}:5:\nno block {n}\n", "no block N"),
    (1, 'Traceback (most recent call last):\n  File "a", line {n}\nKeyError: {n}\n', "KeyError: N"),
    (
        -11,
        "/lib/libLLVM-14.so.1(_ZN4llvm3sys17RunSignalHandlersEv+0xee)[0x7f{n}]\n"
        "/lib/libLLVM-14.so.1(+0xea57c6)[0x7f{n}]\n"
        "/lib/libLLVM-14.so.1(_ZNK4llvm5Value5printERNS_11raw_ostreamEb+0x48a)[0x7f{n}]\n",
        "memory fault in Value::print",
    ),
    (-9, "", "SIGKILL"),
    (3, "", "exit status 3"),
]


@pytest.mark.parametrize(("status", "output", "expected"), CASES)
def test_a_symptom_names_the_cause_and_nothing_that_changes(status, output, expected):
    assert {symptom(status, output.format(n=n)) for n in (7, 412)} == {expected}


@pytest.mark.parametrize("path", sorted((SAMPLES / "outputs").iterdir()), ids=lambda p: p.stem)
@pytest.mark.parametrize("line_end", ["\n", "\x1b[0m\r\n"])
def test_what_real_tools_print(path, line_end):
    """A file has the expected fields, a blank line, and then the tool's output."""
    head, _, output = path.read_text().partition("\n\n")
    wanted = dict(line.split(": ", 1) for line in head.splitlines())
    found = complaint(int(wanted["status"]), output.replace("\n", line_end))
    assert (found.symptom, found.running or "-") == (wanted["symptom"], wanted["pass"])
    assert found.is_verifiers == (wanted["verifier"] == "yes")


def test_a_pass_log_blames_its_last_pass():
    log = "Executing Pass 'One' on Function 'f'...\nExecuting Pass 'Two' on Function 'f'...\n"
    assert running_pass(log) == "Two"
    assert running_pass("nothing") is None


def test_types_are_not_numbers():
    assert (
        normalise("cannot select i64 in /a/b/c.ll:3:4 at 0x1f") == "cannot select i64 in PATH at N"
    )


def test_a_flood_of_output_gives_a_short_line():
    assert len(symptom(1, "error: " + "x y " * 1_000_000)) <= 200
