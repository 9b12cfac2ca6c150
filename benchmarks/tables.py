"""Markdown tables: printed row by row, and written into the docs between their markers."""

import re
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
Result = dict[str, Any]


class Table:
    def __init__(self, name: str, columns: Iterable[str]) -> None:
        self.name = name
        self.lines: list[str] = []
        print(f"\n{name}\n")
        columns = list(columns)
        self.add(*columns)
        self.add_line("|---" * len(columns) + "|")

    def add(self, *cells: object) -> None:
        self.add_line(f"| {' | '.join(map(str, cells))} |")

    def add_line(self, line: str) -> None:
        self.lines.append(line)
        print(line, flush=True)

    def write_into_docs(self) -> None:
        """In place of whatever stands between a line `<!-- bench: NAME -->` and the next `<!-- end -->`."""
        begin, end = f"<!-- bench: {self.name} -->\n", "<!-- end -->"
        place = re.compile(f"^{begin}.*?^{end}$", re.DOTALL | re.MULTILINE)
        marked = "\n".join([begin, *self.lines, "", end])
        for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
            text, count = place.subn(lambda _: marked, page.read_text("utf-8"))
            if count > 0:
                page.write_text(text, "utf-8")
                print(f"\nwritten into {page.relative_to(ROOT)}")


def median(results: list[Result], key: str = "samples_per_second") -> float:
    return float(statistics.median(result[key] for result in results))


def figure(value: float) -> str:
    """With two digits at least: 1,234, 12, 1.2 and 0.12."""
    return f"{value:,.{0 if value >= 10 else 1 if value >= 1 else 2}f}"


def with_range(results: list[Result], key: str = "samples_per_second") -> str:
    """The median, and in brackets the least and the most, if there are several runs."""
    values = [result[key] for result in results]
    extent = f" ({figure(min(values))}\N{EN DASH}{figure(max(values))})" if len(values) > 1 else ""
    return figure(median(results, key)) + extent


def ratio(results: list[Result], others: list[Result], key: str = "samples_per_second") -> str:
    value = median(results, key) / median(others, key)
    return f"{value:.2f}" if value < 2 else figure(value)


def peak_mib(results: list[Result]) -> str:
    return f"{median(results, 'peak_rss_bytes') / 2**20:,.0f}"
