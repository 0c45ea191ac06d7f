"""The lathe command of the package, which also takes Keras files and language models."""

import argparse
import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

from tensorlathe import _native
from tensorlathe._api import convert
from tensorlathe._errors import Refusal, UsageError
from tensorlathe._export import prepared
from tensorlathe._keras_files import is_keras_file
from tensorlathe._language import BUNDLE
from tensorlathe._verifying import Runtimes


def convert_language_model(words: list[str]) -> int:
    parser = argparse.ArgumentParser("lathe convert", allow_abbrev=False)
    parser.add_argument("model", help="The name or the folder of a model of transformers")
    parser.add_argument("-o", dest="output", required=True)
    for flag in "--quantize", "--calibration", "--prompt-steps":
        parser.add_argument(flag)
    parser.add_argument("--report", action="append")
    parser.add_argument("--room", type=int)
    parser.add_argument("--verify", action="store_true")
    given = {name: value for name, value in vars(parser.parse_args(words)).items() if value}
    print(convert(**given), end="")
    return 0


def main() -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    exports = ExitStack()

    def export(path: str) -> Path | str:
        return (
            exports.enter_context(prepared(path, None)).path if is_keras_file(Path(path)) else path
        )

    try:
        if sys.argv[1:2] == ["convert"] and any(word.endswith(BUNDLE) for word in sys.argv):
            return convert_language_model(sys.argv[2:])
        with exports, Runtimes() as runtimes:
            return _native.main(sys.argv, export, runtimes)
    except Refusal as refusal:
        print(f"error: {refusal}", file=sys.stderr)
        return 2 if isinstance(refusal, UsageError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
