"""Runs the examples of the manual, and writes what they print and draw into its pages.

A block marked `python` or `sh` is an example, and a block marked `text` right after it is its
output. The figures of a page are saved as the pictures that it links to, in their order.
"""

import contextlib
import io
import re
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd

from remflow._cli import main as command

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^(```(python|sh)\n(.*?)^```\n)(?:\n```text\n.*?^```\n)?", re.S | re.M)


def with_output(text: str) -> str:
    """The examples of a page share their variables, and a folder with a copy of the data."""
    variables: dict[str, Any] = {"__name__": "__main__"}

    def run(example: re.Match[str]) -> str:
        block, language, code = example.groups()
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if language == "python":
                exec(code, variables)
            for line in code.splitlines() * (language == "sh"):
                if command(shlex.split(line)[1:]):
                    raise RuntimeError(f"this command failed: {line}")
                print()
        output = "\n".join(map(str.rstrip, printed.getvalue().rstrip().splitlines()))
        return block + f"\n```text\n{output}\n```\n" * bool(output)

    # Otherwise pandas fits its tables to the terminal.
    width = pd.option_context("display.width", 100, "display.max_columns", 20)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), width:
        shutil.copytree(ROOT / "examples", "examples")
        return EXAMPLE.sub(run, text)


def pictures_of(text: str) -> list[str]:
    return re.findall(r"\]\(([./\w]*pictures/.+?)\)", text)


def main() -> None:
    plt.switch_backend("agg")
    for page in PAGES:
        text = with_output(page.read_text(encoding="utf-8"))
        page.write_text(text, encoding="utf-8")
        for number, picture in zip(plt.get_fignums(), pictures_of(text), strict=True):
            plt.figure(number).savefig(page.parent / picture, dpi=90)
        plt.close("all")


if __name__ == "__main__":
    main()
