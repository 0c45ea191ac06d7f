from collections.abc import Callable, Iterator

from tensorlathe._arrays import Packed, PackedRuntime
from tensorlathe._options import PathLike, Progress, Settings
from tensorlathe._sources import Source
from tensorlathe._verifying import Runtimes

def convert(
    source: Source,
    output: PathLike,
    settings: Settings,
    samples: Iterator[tuple[str, Packed]] | None,
    inputs: Packed | None,
    runtime: PackedRuntime | None,
    runtimes: Runtimes,
    progress: Progress | None,
) -> tuple[str, str, tuple[str, ...], tuple[str, ...]]: ...
def run(source: Source, settings: Settings, inputs: Packed | None) -> Packed: ...
def inspect(source: Source, settings: Settings) -> str: ...
def compare(a: Source, b: Source, settings: Settings, inputs: Packed | None) -> tuple[str, str]: ...
def main(words: list[str], export_model: Callable[[str], PathLike], runtimes: Runtimes) -> int: ...
def flags() -> list[str]: ...
