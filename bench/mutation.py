"""Two ways to spoil a file: a few small edits, and one piece repeated at great length."""

import re
from random import Random

ODD_WORDS = [
    *(b"", b"0", b"-1", b"4294967296", b"9" * 5000, b"1e9", b"0x", b"%", b"=", b";", b"#", b"//"),
    *(b'"', b'""', b"\\", b"{", b"}", b"[", b"]", b"(", b")", b"<", b",", b":", b"\n", b"\r"),
    *(b"[" * 2000, b"{" * 2000, b"\0", b"\xff", b"\xef\xbb\xbf", "é²٣\u2028".encode()),
]
WORD = re.compile(rb"[\w%.-]+\s*|\W")


def mutate(data: bytes, rng: Random, is_binary: bool) -> bytes:
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        start = rng.randrange(max(1, len(data) - 200)) & ~3
        unit = rng.choice(("byte", "word", "word", "word", "line"))
        if unit == "byte":
            window = range(start, min(start + 204, len(data)))
            pieces = [data[:start], *(data[at : at + 1] for at in window), data[window.stop :]]
        elif is_binary:
            step = 4 if unit == "word" else 12
            pieces = [data[at : at + step] for at in range(0, len(data), step)]
        else:
            pieces = WORD.findall(data) if unit == "word" else data.splitlines(keepends=True)
        if not pieces:
            break
        at, other = rng.randrange(len(pieces)), rng.randrange(len(pieces))
        match rng.randrange(8):
            case 0:
                del pieces[at : at + rng.choice((1, 1, 2, 8))]
            case 1:
                pieces.insert(at, pieces[other])
            case 2:
                pieces[at], pieces[other] = pieces[other], pieces[at]
            case 3:
                del pieces[at:]
            case 4 if is_binary:
                word = rng.choice(
                    (rng.randrange(40), rng.randrange(6) << 16 | rng.randrange(400), -1)
                )
                pieces[at] = (word % 2**32).to_bytes(4, "little")
            case 4:
                pieces[at] = rng.choice(ODD_WORDS) + rng.choice((b"", b" "))
            case 5:
                pieces[at] = rng.randbytes(len(pieces[at]))
            case _:  # a look-alike, such as one id for another, often still parses
                shape = (len(pieces[at]), pieces[at][:1].isdigit(), pieces[at][-1:])
                alike = [p for p in pieces if (len(p), p[:1].isdigit(), p[-1:]) == shape]
                pieces[at] = rng.choice(alike)
        data = b"".join(pieces)
    return data


def stretch(data: bytes, rng: Random, size: int) -> bytes:
    """A byte or a few words, repeated to fill `size`. A parser that rescans then takes minutes."""
    words = WORD.findall(data)
    at = rng.randrange(len(words))
    piece = b"".join(words[at : at + rng.choice((1, 1, 1, 2, 3, 5, 12))])
    piece = rng.choice((piece, piece, piece.strip() or b" ", piece[:1], piece[-1:]))
    rest = rng.choice((words[at:], words[at:], words[at + 1 :], [b"\n"]))
    return b"".join([*words[:at], piece * (size // len(piece)), *rest])
