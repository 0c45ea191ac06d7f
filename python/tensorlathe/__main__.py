"""The lathe command as the package installs it, which also takes Keras files."""

import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

from tensorlathe import _native
from tensorlathe._errors import Refusal, UsageError
from tensorlathe._export import prepared
from tensorlathe._keras_files import is_keras_file
from tensorlathe._verifying import Runtimes


def main() -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    exports = ExitStack()

    def export(path: str) -> Path | str:
        return (
            exports.enter_context(prepared(path, None)).path if is_keras_file(Path(path)) else path
        )

    try:
        with exports, Runtimes() as runtimes:
            return _native.main(sys.argv, export, runtimes)
    except Refusal as refusal:
        print(f"error: {refusal}", file=sys.stderr)
        return 2 if isinstance(refusal, UsageError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
