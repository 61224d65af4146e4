"""`make bench`: measure the tables of docs/performance.md, or those rows that match a pattern."""

import argparse
import re
from functools import partial
from pathlib import Path

from benchmarks import blanks, features, intervals, peers, scale, sizes, tables
from benchmarks.measure import publish

PAGE, TRUST = Path("docs/performance.md"), Path("docs/measured/trust.md")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, default=Path("data/sample"), help="a folder of CSV files")
    parser.add_argument("--only", default="", help="a pattern for 'section: first cell', such as 'sizes.*knn'")
    arguments = parser.parse_args()

    def wanted(section: str, label: str) -> bool:
        return bool(re.search(arguments.only, f"{section}: {label}"))

    if wanted("tables", ""):
        publish(PAGE, "tables", tables.HEADER, tables.rows(arguments.tables), whole=True)
    if wanted("intervals", ""):
        publish(TRUST, "intervals", intervals.HEADER, intervals.rows(arguments.tables), whole=True)
    if wanted("blanks", ""):
        publish(TRUST, "blanks", blanks.HEADER, blanks.rows(arguments.tables), whole=True)
    for name, section in {"features": features, "scale": scale, "peers": peers, "sizes": sizes}.items():
        publish(PAGE, name, section.HEADER, section.rows(partial(wanted, name)))


if __name__ == "__main__":
    main()
