"""Gives --verify the runtime that is installed for a format.

It runs in another process, since a runtime may crash on a file, and JAX fixes its number of devices
when it starts.
"""

import json
import os
import pickle
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any, cast

from tensorlathe import _runtimes
from tensorlathe._arrays import Packed, pack, unpack
from tensorlathe._errors import Refusal

PackedLoader = Callable[[str], Callable[[Packed], Packed]]


class Runtimes(ExitStack):
    """Ends the process that it has started, and removes its files, on exit."""

    def __call__(
        self, format: str, device: str, report_text: str, files: list[tuple[str, str]]
    ) -> tuple[str, PackedLoader] | None:
        """`files` has the path that each will get and the one that it has, the model first."""
        report = json.loads(report_text)
        opener = _runtimes.find(format, device, report)
        if opener is None or files[0][0].endswith(".cc"):
            return None
        # The files find each other by their names.
        beside = Path(files[0][1]).parent
        folder = Path(self.enter_context(TemporaryDirectory(prefix=".lathe-", dir=beside)))
        for path, staged in files:
            shutil.copyfile(staged, folder / Path(path).name)
        log = self.enter_context(TemporaryFile(dir=folder))  # noqa: SIM115
        child = self.enter_context(
            subprocess.Popen(
                [sys.executable, "-P", "-m", _runtimes.__name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        )
        self.callback(child.kill)

        def ask(verb: str, argument: Any) -> Any:
            requests, answers = cast(IO[bytes], child.stdin), cast(IO[bytes], child.stdout)
            with suppress(EOFError, BrokenPipeError):
                pickle.dump((verb, argument), requests)
                requests.flush()
                return pickle.load(answers)
            with suppress(BrokenPipeError):
                requests.close()
            status = child.wait()
            log.seek(0)
            said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            cause = said if status > 0 else f"it ends by signal {-status}"
            raise Refusal(f"--verify cannot run the file on its runtime: {cause}")

        def load(key: str) -> Callable[[Packed], Packed]:
            ask("load", key)
            return lambda inputs: pack(ask("run", unpack(inputs)).items())

        return ask("open", (opener.__name__, folder / Path(files[0][0]).name, report)), load
