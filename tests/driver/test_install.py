import os
import shutil
import subprocess

import numpy as np
import pytest
from harness import lathe_text, litert
from harness.command import BINARY, ROOT
from harness.compare import assert_close
from harness.values import floats

pytestmark = pytest.mark.release


def run(*words):
    environment = {**os.environ, "CXX": "clang++-22", "LDFLAGS": "-fuse-ld=lld"}
    subprocess.run(words, check=True, env=environment)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BINARY.parents[1], "--prefix", folder)
    return folder


def built(source, prefix, build):
    run("cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    return build / "to-tflite"


def test_library_verifies_ncnn_weights_that_lie_elsewhere(tmp_path, prefix):
    source = shutil.copytree(ROOT / "examples/library", tmp_path / "source")
    (source / "ToTflite.cpp").write_text("""
        #include "driver/Convert.h"
        int main(int, char **argv) {
          lathe::ConvertOptions options;
          options.model = argv[1], options.output = argv[2], options.ncnnWeights = argv[3];
          options.verify.emplace();
          return lathe::convert(options).find("matches gap") == std::string::npos;
        }""")
    model = lathe_text.save(tmp_path, lathe_text.DIFFERENCE.replace("?", "2"))
    run(built(source, prefix, tmp_path / "build"), model, tmp_path / "m.param", tmp_path / "other")
    assert (tmp_path / "other").exists() and not (tmp_path / "m.bin").exists()


def test_example_links_the_installed_library(tmp_path, prefix):
    run(prefix / "bin/lathe", "--version")
    program = built(ROOT / "examples/library", prefix, tmp_path / "build")
    run(program, lathe_text.save(tmp_path), tmp_path / "m.tflite")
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
