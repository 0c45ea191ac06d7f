import os
import subprocess

import pytest
from harness.command import BINARY, lathe, refused


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("lathe co", ["convert", "completion"]),
        ("lathe convert m --qu", ["--quantize"]),
        ("lathe convert m --quantize int", ["int8", "int16"]),
        ("lathe convert m --to n", ["ncnn"]),
        ("lathe completion ", ["bash", "zsh"]),
        ("lathe run mod", []),
    ],
)
def test_line_is_completed_at_the_cursor(monkeypatch, line, words):
    monkeypatch.setenv("COMP_LINE", line + " behind")
    monkeypatch.setenv("COMP_POINT", str(len(line)))
    assert lathe("complete", "lathe", "--qu", "m").split() == words


def test_bash_takes_the_script():
    path = f"{BINARY.parent}:{os.environ['PATH']}"
    script = 'eval "$(lathe completion bash)"; complete -p lathe'
    assert "-C 'lathe complete'" in subprocess.check_output(
        ["bash", "-c", script], env={"PATH": path}, text=True
    )


def test_mistyped_command_gets_the_nearest():
    assert "'convert'" in refused("conver", "m", status=2)
