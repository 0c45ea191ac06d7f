import os
import subprocess

import pytest
from harness.command import BINARY, lathe


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("lathe co", ["convert", "compare", "completion"]),
        ("lathe convert m --qu", ["--quantize"]),
        ("lathe convert m --quantize int", ["int8", "int16"]),
        ("lathe convert m --to n", ["ncnn"]),
        ("lathe convert m --to=n", ["ncnn"]),
        ("lathe tflite_convert --saved_model_d", ["--saved_model_dir"]),
        ("lathe completion ", ["bash", "zsh"]),
        ("lathe run mod", []),
    ],
)
def test_line_is_completed_at_the_cursor(monkeypatch, line, words):
    monkeypatch.setenv("COMP_LINE", line + " behind")
    monkeypatch.setenv("COMP_POINT", str(len(line)))
    assert lathe("complete", "lathe", "--qu", "m").split() == words


# What is typed at a prompt, and the arguments that it comes to.
TYPED = {
    "conv\t": "convert",
    "convert modèle-éé --quantiz\tdy\t": "convert modèle-éé --quantize dynamic",
    "convert m --to=nc\t": "convert m --to=ncnn",
    "inspect froz\t": "inspect frozen.pb",
}


@pytest.mark.parametrize("shell", [["bash", "--norc", "-i"], ["zsh", "-f", "-i"]], ids=" ".join)
def test_tab_completes_at_a_real_prompt(tmp_path, shell):
    (tmp_path / "frozen.pb").touch()
    lines = [
        f'eval "$({BINARY} completion {shell[0]})"',
        f'lathe() {{ if [ "$1" = complete ]; then {BINARY} "$@"; else echo "$@" >>log; fi; }}',
        *(f"lathe {keys}" for keys in TYPED),
        "exit\n",
    ]
    keyboard, terminal = os.openpty()
    os.write(keyboard, "\n".join(lines).encode())
    environment = {"PATH": os.environ["PATH"], "HOME": tmp_path, "LANG": "C.UTF-8", "TERM": "dumb"}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    command = ["setsid", "--ctty", "--wait", *shell]
    subprocess.run(command, cwd=tmp_path, env=environment, timeout=60, check=True, **streams)
    os.close(keyboard)
    os.close(terminal)
    assert (tmp_path / "log").read_text().splitlines() == list(TYPED.values())
