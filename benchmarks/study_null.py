"""How often each effect of the past is found in pure noise. The status is 1 if a check fails."""

import sys
from dataclasses import asdict
from typing import Any

import pandas as pd
from measuring import Row
from null_cells import Cell, all_cells, z_on_noise
from null_verdicts import GROUPINGS, verdicts
from reporting import parser_with_output, positive, report, run

HEADLINES = [
    Cell("inertia", "directed ties"),
    Cell("inertia", "directed ties", "window"),
    Cell("inertia", "directed ties", "decay"),
    Cell("outdegreeSender", "senders", "window"),
    Cell("recencyContinue", "directed ties"),
    Cell("recencySendSender", "directed ties"),
    Cell("recencySendSender", "directed ties", times="rounded"),
    Cell("activeTie", "directed starts"),
    Cell("inertia", "directed ends", likelihood="ordinal"),
]


def z_table(cells: list[Cell], histories: int, **options: Any) -> pd.DataFrame:
    return pd.DataFrame(
        asdict(cell) | {"z": z_on_noise(cell, seed, **options)}
        for cell in cells
        for seed in range(histories)
    )


def beside_remstats(histories: int) -> list[Row]:
    """The default and the convention that is known to be biased, on the same data."""
    own, theirs = (
        verdicts(z_table(HEADLINES, histories, **options), GROUPINGS["cells"])
        for options in ({}, {"convention": "remstats"})
    )
    figures = ["failed fits", "rejected", "mean z", "passes"]
    return [
        row | {f"remstats {name}": other.get(name) for name in figures}
        for row, other in zip(own, theirs, strict=True)
    ]


def summary(grouping: str, rows: list[Row]) -> Row:
    return {
        "grouping": grouping,
        "groups": len(rows),
        "fits": sum(row["fits"] for row in rows),
        "passing": sum(row["passes"] for row in rows),
        **{
            f"{name} range": [pick(row[name] for row in rows if name in row) for pick in (min, max)]
            for name in ("rejected", "mean z")
        },
    }


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--histories", type=positive, default=30, help="for each cell")
    parser.add_argument("--headline-histories", type=positive, default=200)
    parser.add_argument("--effects", nargs="+", help="only these effects")
    args = parser.parse_args()
    table = z_table(all_cells(args.effects), args.histories)
    found = {name: verdicts(table, columns) for name, columns in GROUPINGS.items()}
    totals = [summary(name, rows) for name, rows in found.items()]
    found["headlines"] = beside_remstats(args.headline_histories)
    has_failed = not all(row["passes"] for rows in found.values() for row in rows)
    # The cells are too many to list.
    found["failed_cells"] = [row for row in found.pop("cells") if not row["passes"]]
    report(args.output, None, None, summary=totals, **found)
    if has_failed:
        sys.exit(1)


if __name__ == "__main__":
    run(main)
