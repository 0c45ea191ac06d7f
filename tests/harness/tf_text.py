"""TensorFlow models spelled out as text, for those that TensorFlow itself would never write."""

from harness.command import within_bounds

F32 = "tensor<f32>"


def node(name, op, *inputs, field="node", **attributes):
    """A node of a text GraphDef. Each attribute is the text of its value."""
    edges = " ".join(f'input: "{each}"' for each in inputs)
    pairs = " ".join(f'attr {{ key: "{k}" value {{ {v} }} }}' for k, v in attributes.items())
    return f'{field} {{ name: "{name}" op: "{op}" {edges} {pairs} }}\n'


def sizes(*shape):
    return " ".join(f"dim {{ size: {size} }}" for size in shape)


def placeholder(name, *shape, dtype="DT_FLOAT"):
    return node(name, "Placeholder", dtype=f"type: {dtype}", shape=f"shape {{ {sizes(*shape)} }}")


def constant(name, dtype, elements, *shape):
    value = f"tensor {{ dtype: {dtype} tensor_shape {{ {sizes(*shape)} }} {elements} }}"
    return node(name, "Const", dtype=f"type: {dtype}", value=value)


def function(name, body, arguments=f"%x: {F32}", result=F32):
    """An MLIR function that returns its %y."""
    visibility = "" if name == "main" else "private"
    head = f"func.func {visibility} @{name}({arguments}) -> {result}"
    return f"{head} {{\n{body}\nreturn %y : {result}\n}}\n"


def refusal(model, *flags):
    """The message with which a model is refused, in little memory and time."""
    output = model.parent / "out.mlir"
    done = within_bounds("convert", model, *flags, "--to", "mlir", "-o", output, seconds=10)
    assert done.returncode == 1, done.stderr
    assert "\x1b" not in done.stderr
    return done.stderr


def write(folder, text):
    (folder / "model.txt").write_text(text)
    return folder / "model.txt"
