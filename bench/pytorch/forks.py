"""Runs jobs in copies of this process, which share its imports and may crash."""

import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Literal

Ending = Literal["done", "failed", "out of time"]


def run(job: Callable[[], object], log: Path, seconds: int) -> Ending:
    """The limit is of processor time, so other work on the machine changes no result."""
    sys.stdout.flush()
    if (child := os.fork()) == 0:
        with log.open("w") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 5))
        status = 0
        try:
            job()
        except BaseException:
            traceback.print_exc()
            status = 1
        sys.stdout.flush()
        os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return "done" if status == 0 else "out of time" if status == -signal.SIGXCPU else "failed"
