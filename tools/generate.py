"""Writes what derives from the registry of effects and from the benchmarks' results.

In a page, the text between `<!-- begin NAME -->` and `<!-- end NAME -->` is replaced.
"""

import argparse
import re
import sys
from pathlib import Path
from typing import Any

from result_tables import measured, table

from remflow._formula import REGISTRY

ROOT = Path(__file__).parents[1]
TYPES = {
    "flag": "bool",
    "choice": "str | bool",
    "text": "str | None",
    "name": "str",
    "networks": "str | Sequence[str | None] | None",
    "number": "float | None",
    "level": "Any",
    "expression": "str | Effect | None",
    "length": "Any",
    "data": "Any",
}


def stub() -> str:
    lines = [
        "# Made from the registry of effects by tools/generate.py.",
        "",
        "from collections.abc import Sequence",
        "from typing import Any",
    ]
    lines += ["", "from remflow._formula import Effect", "", "__all__ = ["]
    lines += [*(f'    "{name}",' for name in sorted(REGISTRY)), "]", ""]
    for name, entry in REGISTRY.items():
        parameters = [
            f"{key}: {TYPES[kind]} = {default!r}" for key, kind, default, _ in entry["parameters"]
        ]
        parameters.insert(sum(is_positional for *_, is_positional in entry["parameters"]), "*")
        lines += [
            f"def {name}(" + "  # noqa: E743" * (name == "I"),
            *(f"    {text},".replace("'", '"') for text in parameters),
            ") -> Effect: ...",
        ]
    return "\n".join(lines) + "\n"


def group_of(entry: dict[str, Any]) -> str:
    return "Sets" if entry["is_of_sets"] else entry["family"]


def effect_table(family: str) -> str:
    def row(entry: dict[str, Any]) -> list[str]:
        name, _, default, _ = entry["parameters"][0]
        first = name if default is None and name not in ("name", "network") else ""
        notes = {
            "Directed histories only.": not entry["undirected"],
            "Undirected histories only.": not entry["directed"],
            "It cannot be standardised.": family == "Covariate" and not entry["standardises"],
            f"Deprecated: write `{entry['replacement']}`.": entry["replacement"],
            f"Source: {entry['source']}.": entry["source"],
        }
        proportion = f". As a proportion: `{entry['proportion']}`" * bool(entry["proportion"])
        return [
            f"`{entry['name']}({first})`",
            " ".join([entry["summary"], *(note for note, holds in notes.items() if holds)]),
            f"`{entry['value']}`{proportion}",
        ]

    entries = [entry for entry in REGISTRY.values() if group_of(entry) == family]
    return table(["Effect", "Meaning", "Value"], map(row, entries))


def filled(path: Path, parts: dict[str, str]) -> str:
    marked = r"(<!-- begin (\w+) -->\n).*?(<!-- end \2 -->)"
    text = path.read_text(encoding="utf-8")
    # Some readers of Markdown would take a comment right after a table for one more row.
    return re.sub(marked, lambda it: f"{it[1]}{parts[it[2]]}\n\n{it[3]}", text, flags=re.S)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only say which files are out of date")
    check = parser.parse_args().check
    families = set(map(group_of, REGISTRY.values()))
    effects = {family: effect_table(family) for family in families}
    parts = effects | measured(ROOT / "benchmarks" / "results")
    files = [
        (ROOT / "remflow-py" / "python" / "remflow" / "effects.pyi", stub()),
        *((path, filled(path, parts)) for path in (ROOT / "docs").rglob("*.md")),
    ]
    stale = [
        (path, text)
        for path, text in files
        if not path.exists() or path.read_text(encoding="utf-8") != text
    ]
    for path, text in stale:
        if check:
            print(f"{path.relative_to(ROOT)} is out of date; run `make generated`", file=sys.stderr)
        else:
            path.write_text(text, encoding="utf-8")
    return int(check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
