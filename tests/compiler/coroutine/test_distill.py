from dataclasses import replace

import pytest

from cfgcut.compiler.analysis.bits import members
from cfgcut.compiler.coroutine.certificate import BadCertificate
from cfgcut.compiler.coroutine.checker import check_certificate
from cfgcut.compiler.coroutine.distill import Distiller
from cfgcut.compiler.coroutine.layout import FramePlanner
from cfgcut.compiler.coroutine.projection import Projection
from cfgcut.compiler.coroutine.split import Splitter
from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.unwinding.flatten import flattened
from cfgcut.fuzz.generator import generate

MODULE = parse("""cfg 1
input in[1]
output out[1]
var x, dormant, maybe, late, never: u32
var c: bool
var pair: u32[2]
entry:
  x = in[0]
  dormant = add x, 1
  maybe = add x, 2
  pair[0] = x
  pair[1] = x
  suspend middle
middle:
  c = cast x
  late = id
  branch c, write, last
write:
  maybe = copy late
  pair[0] = late
  jump join
join:
  branch c, wait, indexed
indexed:
  pair[x] = 5
  jump wait
wait:
  suspend last, hint x
last:
  x = pair[late]
  x = add x, dormant
  x = add x, maybe
  out[0] = x
  return
dead:
  never = id
  suspend write
""")
CERTIFICATE = Distiller(MODULE).run()


def names(atoms):
    return {str(CERTIFICATE.atoms[atom]) for atom in members(atoms)}


def test_scopes_start_at_the_entry_and_at_reachable_resume_points():
    assert [(scope.root, scope.blocks) for scope in CERTIFICATE.scopes] == [
        ("entry", ("entry",)),
        ("middle", ("middle", "write", "join", "indexed", "wait")),
        ("last", ("last",)),
    ]


def test_each_edge_has_its_own_stored_set():
    edges = {edge.source: edge for edge in CERTIFICATE.scopes[1].transitions}
    branch, suspend = edges["middle"], edges["wait"]
    assert (branch.suspends, suspend.suspends) == (False, True)
    live = {"dormant", "maybe", "late", "pair[0]", "pair[1]"}
    assert names(branch.live) == names(suspend.live) == live
    assert names(branch.stored) == {"late"}
    assert names(suspend.stored) == live - {"dormant"}


def test_only_what_is_read_or_sometimes_written_is_loaded():
    scope = CERTIFICATE.scopes[1]
    assert names(scope.read) == {"x"}
    assert names(scope.loaded) == {"x", "pair[1]"}


def edits(certificate):
    """Every certificate that differs from this one in one atom of one set, or one block or edge."""
    bits = [1 << atom for atom in range(len(certificate.atoms))]
    for number, scope in enumerate(certificate.scopes):
        changed = [
            replace(scope, **{name: getattr(scope, name) ^ bit})
            for name in ("live", "read", "loaded")
            for bit in bits
        ]
        changed.append(replace(scope, blocks=scope.blocks[1:]))
        changed.append(replace(scope, root="dead"))
        for at, edge in enumerate(scope.transitions):
            others = scope.transitions[:at] + scope.transitions[at + 1 :]
            wrong = [
                replace(edge, **{name: getattr(edge, name) ^ bit})
                for name in ("live", "stored")
                for bit in bits
            ]
            wrong += (
                replace(edge, target=3 - edge.target),
                replace(edge, suspends=not edge.suspends),
            )
            changed += (replace(scope, transitions=(*others, each)) for each in wrong)
            changed.append(replace(scope, transitions=others))
        for each in changed:
            scopes = certificate.scopes
            yield replace(certificate, scopes=(*scopes[:number], each, *scopes[number + 1 :]))
    yield replace(certificate, atoms=certificate.atoms[::-1])
    yield replace(certificate, scopes=certificate.scopes[:-1])


def test_the_checker_and_the_seal_refuse_every_single_edit():
    check_certificate(MODULE, CERTIFICATE)
    assert CERTIFICATE.is_sealed_for(MODULE)
    edited = list(edits(CERTIFICATE))
    assert len(edited) > 100
    for certificate in edited:
        assert not certificate.is_sealed_for(MODULE)
        with pytest.raises(BadCertificate):
            check_certificate(MODULE, certificate)


def test_split_refuses_the_certificate_of_an_edited_module():
    first, *rest = MODULE.blocks
    edited = replace(MODULE, blocks=(replace(first, instructions=first.instructions[:-1]), *rest))
    projection = Projection(FramePlanner(CERTIFICATE).run())
    assert len(Splitter(MODULE, projection).run().continuations) == 3
    with pytest.raises(BadCertificate, match="stale"):
        Splitter(edited, projection).run()


def test_distill_and_the_checker_agree_on_generated_coroutines():
    branches = 0
    for seed in range(100):
        module = flattened(generate(seed, 40, "coroutines"))
        certificate = Distiller(module).run()
        check_certificate(module, certificate)
        branches += sum(not e.suspends for scope in certificate.scopes for e in scope.transitions)
    assert branches
