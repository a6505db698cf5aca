"""Runs the examples of the manual's pages, and saves their figures as the pictures they link to."""

import contextlib
import io
import re
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parents[1]


def main() -> None:
    plt.switch_backend("agg")
    for page in sorted((ROOT / "docs").glob("*.md")):
        text = page.read_text(encoding="utf-8")
        if pictures := re.findall(r"\]\((pictures/.+?)\)", text):
            with contextlib.chdir(ROOT), contextlib.redirect_stdout(io.StringIO()):
                exec("\n".join(re.findall(r"^```python\n(.*?)^```", text, flags=re.S | re.M)), {})
            for number, picture in zip(plt.get_fignums(), pictures, strict=True):
                plt.figure(number).savefig(page.parent / picture, dpi=80)
            plt.close("all")


if __name__ == "__main__":
    main()
