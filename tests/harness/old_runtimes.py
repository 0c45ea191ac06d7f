"""The runtimes of tests/old_runtimes.txt, each in a process of its own."""

import importlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LINES = (ROOT / "tests/old_runtimes.txt").read_text().splitlines()
NAMES = [line.split()[0] for line in LINES if not line.startswith("#")]


def run(name, file, inputs, xnnpack=True):
    """The outputs, or None if the runtime does not know an operator of `file`."""
    folder = ROOT / ".venv/old" / name
    assert folder.is_dir(), f"`make setup` installs {name}"
    done = subprocess.run(
        [sys.executable, "-P", __file__, name.split("==")[0].replace("-", "_")],
        input=pickle.dumps((str(file), inputs, xnnpack)),
        env={**os.environ, "PYTHONPATH": str(folder)},
        capture_output=True,
    )
    assert done.returncode == 0, f"{name}: status {done.returncode}: {done.stderr.decode()}"
    return pickle.loads(done.stdout)


def run_here(package, file, inputs, xnnpack):
    lite = importlib.import_module(f"{package}.interpreter")
    resolver = lite.OpResolverType["AUTO" if xnnpack else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"]
    try:
        interpreter = lite.Interpreter(file, num_threads=1, experimental_op_resolver_type=resolver)
    except ValueError as error:
        assert "Didn't find op" in str(error)
        return None
    # Only this applies the delegate in 2.14.
    interpreter.allocate_tensors()
    return interpreter.get_signature_runner()(**inputs)


if __name__ == "__main__":
    pickle.dump(run_here(sys.argv[1], *pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
