from collections.abc import Callable

from tensorlathe._samples import PackedSample

def call(
    words: list[bytes],
    prints: bool,
    export_model: Callable[[bytes], bytes],
    next_sample: Callable[[], PackedSample | None] | None,
) -> tuple[int, bytes, bytes]: ...
