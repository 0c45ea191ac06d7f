"""The lathe command as the package installs it, which also takes Keras files."""

import os
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tensorlathe import _native
from tensorlathe._errors import Refusal, UsageError
from tensorlathe._sources import is_keras_file, prepare

MODEL_COMMANDS = ("convert", "run", "inspect")
WRITTEN_FLAGS = ("-o", "--report")


def with_keras_exported(words: list[str], folder: Path) -> list[str]:
    if not words or words[0] not in MODEL_COMMANDS:
        return words
    written = {index + 1 for index, word in enumerate(words) if word in WRITTEN_FLAGS}
    for index, word in enumerate(words):
        if index in written or not is_keras_file(word):
            continue
        if any(Path(word).resolve() == Path(words[at]).resolve() for at in written - {len(words)}):
            raise UsageError(f"writing {word!r} would replace the model")
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        return [*words[:index], str(prepare(word, None, folder).path), *words[index + 1 :]]
    return words


def main() -> int:
    with TemporaryDirectory(prefix="lathe-") as folder:
        try:
            words = with_keras_exported(sys.argv[1:], Path(folder))
            return _native.main([os.fsencode(word) for word in words])
        except Refusal as refusal:
            print(f"error: {refusal}", file=sys.stderr)
            return 2 if isinstance(refusal, UsageError) else 1
        except KeyboardInterrupt:
            return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
