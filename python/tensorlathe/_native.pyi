from collections.abc import Callable

from tensorlathe._samples import PackedSample

def call(
    words: list[bytes], next_sample: Callable[[], PackedSample | None] | None
) -> tuple[int, bytes]: ...
def main(words: list[bytes]) -> int: ...
