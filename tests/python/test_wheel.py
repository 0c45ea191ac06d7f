"""The wheel of `make wheel`, in an environment that has only NumPy besides."""

import platform
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
from harness import lathe_text, litert
from harness.command import ROOT
from harness.compare import assert_close
from harness.values import floats


def test_wheel_is_small_and_needs_no_other_library(tmp_path):
    def run(*words):
        return subprocess.check_output(words, cwd=tmp_path, env={}, text=True)

    wheel = max(
        (ROOT / "dist").glob(f"*{platform.machine()}.whl"), key=lambda path: path.stat().st_mtime
    )
    assert wheel.stat().st_size < 15e6
    venv.create(home := tmp_path / "env")
    run(sys.executable, "-m", "pip", "--python", home, "install", "--no-deps", "--no-index", wheel)
    packages = Path(sysconfig.get_path("platlib", "venv", {"platbase": home}))
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / folder.name).symlink_to(folder)

    run(home / "bin/lathe", "convert", lathe_text.save(tmp_path), "-o", "m.tflite", "--verify")
    x = floats(2, 3)
    assert_close(litert.load(tmp_path / "m.tflite")({"x": x, "h": x})["gap"], np.sin(x) - x)

    [module] = packages.glob("tensorlathe/_native*.so")
    loaded = run("/usr/bin/ldd", module).splitlines()
    outside = {
        line.split()[0].split(".")[0] for line in loaded if "=>" in line and str(home) not in line
    }
    assert outside <= {"libc", "libm", "libstdc++", "libgcc_s", "libz"}
    assert (packages / "tensorlathe/py.typed").exists()
    assert list(packages.glob("tensorlathe/notices/llvm*"))
