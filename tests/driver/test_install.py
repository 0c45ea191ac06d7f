import os
import shutil
import subprocess

import numpy as np
import pytest
from harness import lathe_text, litert
from harness.command import ROOT
from harness.compare import assert_close
from harness.values import floats

pytestmark = pytest.mark.release


def test_example_links_the_installed_library(tmp_path):
    def run(*words):
        environment = {**os.environ, "CXX": "clang++-22", "LDFLAGS": "-fuse-ld=lld"}
        subprocess.run(words, check=True, env=environment)

    prefix, build = tmp_path / "prefix", tmp_path / "build"
    run("cmake", "--install", ROOT / "build", "--prefix", prefix)
    run(prefix / "bin/lathe", "--version")
    run("cmake", "-S", ROOT / "examples/library", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    run(build / "to-tflite", lathe_text.save(tmp_path), tmp_path / "m.tflite")
    x = floats(2, 3)
    assert_close(litert.load(tmp_path / "m.tflite")({"x": x, "h": x})["gap"], np.sin(x) - x)


@pytest.mark.parametrize("lack", ["DISABLE_FIND_PACKAGE_MLIR=ON", "IGNORE_PATH=/usr/bin;/bin"])
def test_source_build_without_mlir_or_clang_says_what_to_install(tmp_path, lack):
    make = f"-DCMAKE_MAKE_PROGRAM={shutil.which('make')}"
    command = ["cmake", "-S", ROOT, "-B", tmp_path, make, f"-DCMAKE_{lack}"]
    done = subprocess.run(command, capture_output=True, text=True, env={"PATH": "/usr/bin"})
    assert done.returncode != 0
    assert "MLIR 22" in done.stderr
    assert "scripts/install-packages" in done.stderr
