"""Fails if a module of remflow-core names a layer that lies above its own."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each may use only those before it.
LAYERS = [
    *("support", "math", "data", "formula", "design", "effects", "sums", "statistics"),
    *("likelihood", "estimate", "analysis", "forecast", "saving"),
]
SOURCE = Path(__file__).parent.parent / "remflow-core" / "src"
COMMENT_OR_TEXT = re.compile(r'//[^\n]*|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'', re.DOTALL)


def faults(path: Path, text: str) -> Iterator[str]:
    """`path` is that of a module below `src`. Tests may use any layer."""
    modules = [part for part in path.with_suffix("").parts if part != "mod"]
    if modules[0] not in LAYERS:
        yield f"{path}: {modules[0]} is not among the layers"
        return
    allowed = LAYERS[: LAYERS.index(modules[0]) + 1]
    code = COMMENT_OR_TEXT.sub("", text.partition("#[cfg(test)]\nmod tests {")[0])
    # A name at the root would hide its layer, so every path from there must begin with one.
    for found in re.finditer(rf"\b(?:crate::|(?:super::){{{len(modules)}}})(\w+|\W)", code):
        if found[1] not in allowed:
            yield f"{path}: {found[0]} is not in a layer that {modules[0]} may use"


if __name__ == "__main__":
    files = [it for it in sorted(SOURCE.rglob("*.rs")) if it.name not in ("lib.rs", "tests.rs")]
    found = [fault for it in files for fault in faults(it.relative_to(SOURCE), it.read_text())]
    sys.exit("\n".join(found) or None)
