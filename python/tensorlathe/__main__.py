"""The lathe command as the package installs it, which also takes Keras files."""

import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from tensorlathe import _native
from tensorlathe._errors import Refusal, UsageError
from tensorlathe._keras_files import is_keras_file
from tensorlathe._sources import prepare


def main() -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    folders = ExitStack()

    def export(path: bytes) -> bytes:
        if not is_keras_file(Path(os.fsdecode(path))):
            return path
        folder = Path(folders.enter_context(TemporaryDirectory(prefix="lathe-")))
        return os.fsencode(prepare(os.fsdecode(path), None, folder).path)

    try:
        with folders:
            status, _, errors = _native.call([*map(os.fsencode, sys.argv)], True, export, None)
    except Refusal as refusal:
        print(f"error: {refusal}", file=sys.stderr)
        return 2 if isinstance(refusal, UsageError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    sys.stderr.buffer.write(errors)
    return status


if __name__ == "__main__":
    sys.exit(main())
