"""Turns what benchmark suites print, one JSON object a line, into a table or a JSON list."""

import argparse
import json
import sys
from typing import TypedDict


class Row(TypedDict):
    case: str
    unit: str
    hoist: float
    peer: float
    peer_name: str
    note: str


HEADINGS = ("Case", "Hoist", "Peer", "", "Hoist / peer", "Note")
ALIGNMENTS = "<>><><"


def cells_of(row: Row) -> tuple[str, ...]:
    hoist, peer, unit = row["hoist"], row["peer"], row["unit"]
    times = (f"{hoist:.1f} {unit}", f"{peer:.1f} {unit}")
    return (row["case"], *times, row["peer_name"], f"{hoist / peer:.2f}", row["note"])


def table_of(rows: list[Row]) -> str:
    lines = [HEADINGS, *map(cells_of, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    formats = [f"{alignment}{width}" for alignment, width in zip(ALIGNMENTS, widths, strict=True)]
    return "\n".join("  ".join(map(format, line, formats)).rstrip() for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=["table", "json"])
    as_json = parser.parse_args().format == "json"
    rows: list[Row] = [json.loads(line) for line in sys.stdin if line.strip()]
    print(json.dumps(rows, indent=2) if as_json else table_of(rows))


if __name__ == "__main__":
    main()
