"""Tables of results, and their places in the manual."""

import os
import platform
import re
import statistics
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path


def rounded(value: float) -> str:
    """To three digits."""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def times(ratio: float) -> str:
    return f"{rounded(ratio)}×"


@dataclass
class Table:
    columns: list[str]
    rows: list[list[str]] = field(default_factory=list)
    #: The panels of the chart. Each has a title, and a ratio for each label.
    bars: dict[str, dict[str, float]] = field(default_factory=dict)

    def add(self, *cells: str) -> None:
        print("  ".join(cells), flush=True)
        self.rows.append([*cells, *[""] * (len(self.columns) - len(cells))])

    def bar(self, panel: str, label: str, ratio: float) -> str:
        """Charts a ratio, and gives its text."""
        self.bars.setdefault(panel, {})[label] = ratio
        return times(ratio)

    def mean(self, panel: str, suffix: str) -> str:
        """The geometric mean of the ratios whose labels end so."""
        ratios = [ratio for label, ratio in self.bars[panel].items() if label.endswith(suffix)]
        return f"**{times(statistics.geometric_mean(ratios))}**"

    def __str__(self) -> str:
        rows = [self.columns, ["---"] * len(self.columns), *self.rows]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def setting(versions: dict[str, str], failures: list[str]) -> str:
    """The hardware and the software of this run."""
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = versions | {"ai-edge-litert": metadata.version("ai-edge-litert")}
    packages = ", ".join(f"`{name}` {version}" for name, version in versions.items())
    machine = f"{len(os.sched_getaffinity(0))} cores of {named[1] if named else 'a processor'}"
    first = f"{machine} ({platform.machine()}) and {memory:.0f} GiB of memory, with {packages}."
    return "\n".join([first, *failures])


def fill(page: Path, sections: dict[str, str]) -> None:
    """Replaces what stands between <!-- NAME --> and <!-- end -->."""
    text = page.read_text()
    for name, content in sections.items():
        before, mark, rest = text.partition(f"<!-- {name} -->\n")
        text = f"{before}{mark}\n{content}\n\n{rest[rest.index('<!-- end -->') :]}"
    page.write_text(text)
