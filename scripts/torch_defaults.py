"""Writes the defaults of the PyTorch ops that lathe reads, from PyTorch's own schemas.

An exported graph leaves out the arguments that have them. Run this with PyTorch after adding an op.
"""

import json
import subprocess
from pathlib import Path

import torch

TABLE = Path("src/formats/torch/ops/Defaults.def")
KINDS = {bool: "as_bool", int: "as_int", float: "as_float", str: "as_string"}


def encoded(value: object) -> dict[str, object]:
    """As an exported graph has it."""
    if isinstance(value, list):
        return {KINDS[type(value[0]) if value else int] + "s": value}
    return {KINDS[type(value)]: value}


def main() -> None:
    listed = subprocess.run(["build/bin/lathe", "ops", "--json"], capture_output=True, check=True)
    read = set(json.loads(listed.stdout)["torch"])
    rows = set()
    for schema in torch._C._jit_get_all_schemas():
        op = schema.name.removeprefix("aten::")
        names = {op, op.removesuffix("_"), op.removesuffix("_copy")}
        if not names & read or any(argument.is_out for argument in schema.arguments):
            continue
        defaults = {
            argument.name: encoded(argument.default_value)
            for argument in schema.arguments
            if argument.default_value is not None
        }
        if defaults:
            text = json.dumps(defaults, separators=(",", ":"))
            rows.add(f'{{"{op}.{schema.overload_name or "default"}", R"({text})"}},\n')
    TABLE.write_text("// Written by scripts/torch_defaults.py.\n" + "".join(sorted(rows)))


if __name__ == "__main__":
    main()
