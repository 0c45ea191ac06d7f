"""Runs the lathe command."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("LATHE", ROOT / "build/bin/lathe"))
TORCH_PYTHON = ROOT / ".venv/torch/bin/python"
IS_SANITIZED = any(part.startswith("sanitize") for part in BINARY.parts)


def attempt(*words, prefix=()):
    """The finished process. Ending by a signal is never right."""
    is_faulty = any("test-break-subtraction" in str(word) for word in words)
    command = [*prefix, BINARY.with_name("lathe-faulty") if is_faulty else BINARY, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300)
    assert done.returncode in (0, 1, 2, 3), f"status {done.returncode}: {done.stderr}"
    assert "internal error" not in done.stderr, done.stderr
    return done


def lathe(*words):
    """The standard output of a command that must succeed."""
    done = attempt(*words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refused(*words, status=1):
    """The message of a command that must fail."""
    done = attempt(*words)
    assert done.returncode == status, f"status {done.returncode}: {done.stdout}{done.stderr}"
    return done.stderr


def within_bounds(*words, gibibytes=2, seconds=60):
    """The finished process, which had little memory and processor time, and ran out of neither."""
    # AddressSanitizer reserves terabytes of addresses.
    memory = "unlimited" if IS_SANITIZED else gibibytes << 20
    limits = f'ulimit -v {memory}; ulimit -t {seconds * (10 if IS_SANITIZED else 1)}; exec "$@"'
    done = attempt(*words, prefix=["sh", "-c", limits, "sh"])
    assert "more memory than there is" not in done.stderr, done.stderr
    return done


def peak_bytes_to_convert(source, output, *flags):
    """GNU time starts lathe, since a child of this process would count its pages too."""
    command = ["time", "--format=%M", BINARY, "convert", source, "-o", output, *flags]
    return int(subprocess.run(command, capture_output=True, check=True).stderr.split()[-1]) << 10
