"""Files as editors, shells and logs leave them."""

import pytest
from formats_support import SAMPLES, sample

from cfgcut.reducer.formats.table import parse_document

UNTIDY = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "tabs": lambda text: text.replace("\n  ", "\n\t").replace(" = ", "\t=\t").encode(),
    "no-break spaces": lambda text: (
        text.replace(" -> ", "\xa0->\xa0").replace(": ", ":\xa0").encode()
    ),
    "no last newline": lambda text: text.rstrip().encode(),
    "banner": lambda text: f"[info] größe: 3\n*** IR Dump After pass ***\n{text}".encode(),
}
NAMES = [
    "shader.spvasm",
    "constructs.interchange.xir",
    "structured.debug.xir",
    "flat.xir",
    "styles.dot",
]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("change", UNTIDY)
def test_the_content_alone_gives_the_same_module(name, change):
    document = parse_document(UNTIDY[change]((SAMPLES / name).read_text()), "misnamed.ll")
    assert (document.format, document.outline()) == (sample(name).format, sample(name).outline())
