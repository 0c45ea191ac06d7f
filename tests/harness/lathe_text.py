"""Small programs in the lathe dialect, for the tests of the command line."""

import itertools
from typing import NamedTuple

VECTOR = "tensor<?x3xf32>"

DIFFERENCE = f"""
func.func @serving_default(%x: {VECTOR} {{lathe.name = "x"}}, %h: {VECTOR} {{lathe.name = "h"}})
    -> ({VECTOR} {{lathe.name = "y"}}, {VECTOR} {{lathe.name = "gap"}}) {{
  %0 = lathe.unary "sin" %x : ({VECTOR}) -> {VECTOR} loc("sine")
  %1 = lathe.binary "sub" %0, %h : ({VECTOR}, {VECTOR}) -> {VECTOR} loc("difference")
  %2 = lathe.unary "exp" %1 : ({VECTOR}) -> {VECTOR} loc("growth")
  return %2, %1 : {VECTOR}, {VECTOR}
}}
"""


def save(folder, text=DIFFERENCE):
    (folder / "model.mlir").write_text(text)
    return folder / "model.mlir"


class Value(NamedTuple):
    name: str
    type: str


def tensor(*shape, of="f32"):
    return "tensor<" + "".join(f"{size}x" for size in shape) + of + ">"


class Text:
    """Spells a function op by op, and checks nothing."""

    def __init__(self):
        self.before, self.inputs, self.lines, self.numbers = "", [], [], itertools.count()

    @classmethod
    def of(cls, build):
        """The program whose output `y` is what `build` gives."""
        text = cls()
        y = build(text)
        inputs = ", ".join(f"{x.name}: {x.type}" for x in text.inputs)
        start = f'func.func @serving_default({inputs}) -> ({y.type} {{lathe.name = "y"}}) {{'
        return "\n".join([text.before, start, *text.lines, f"return {y.name} : {y.type}", "}"])

    def name(self):
        return f"%v{next(self.numbers)}"

    def input(self, *shape, of="f32"):
        self.inputs.append(Value(self.name(), tensor(*shape, of=of)))
        return self.inputs[-1]

    def value(self, line, type):
        made = Value(self.name(), type)
        self.lines.append(f"{made.name} = {line}")
        return made

    def ones(self, *shape, of="f32", value=1):
        type = tensor(*shape, of=of)
        literal = float(value) if of == "f32" else value
        return self.value(f"lathe.constant dense<{literal}> : {type}", type)

    def ints(self, *values):
        type = tensor(len(values), of="i32")
        return self.value(f"lathe.constant dense<{list(values)}> : {type}", type)

    def op(self, kind, operands, type, **attributes):
        def spelled(value):
            return f"array<i64: {str(value)[1:-1]}>" if isinstance(value, list) else value

        names, types = (", ".join(part) for part in zip(*operands, strict=True))
        listed = ", ".join(f"{key} = {spelled(value)}" for key, value in attributes.items())
        return self.value(f"lathe.{kind} {names} {{{listed}}} : ({types}) -> {type}", type)
