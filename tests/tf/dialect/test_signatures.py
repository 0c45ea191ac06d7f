"""Checks the table of signatures against TensorFlow's registry of ops."""

import re

import tensorflow as tf
from harness.command import ROOT
from tensorflow.python.framework import op_def_registry

DERIVED = ("type", "list(type)", "shape", "list(shape)")


def table():
    files = (ROOT / "src/formats/tf/dialect").glob("*Signatures.def")
    text = re.sub(r'"\s+"', "", "".join(file.read_text() for file in files))
    rows = re.findall(r'^\{"([^"]*)",\s+"([^"]*)"\}', text, re.MULTILINE)
    return [(name, signature) for signature, names in rows for name in names.split()]


def family(attribute):
    types = [tf.as_dtype(number) for number in attribute.allowed_values.list.type]
    if types and all(each.is_floating or each.is_complex for each in types):
        return "(float)"
    return "(int)" if types and all(each.is_integer for each in types) else ""


def spell(op):
    """An op's row without ranks, which the registry lacks."""
    unseen = {attribute.name: attribute for attribute in op.attr}

    def argument(arg, named):
        text = f"{arg.name}:" * named + f"{arg.number_attr}*" * bool(arg.number_attr)
        unseen.pop(arg.number_attr, None)
        if arg.type_list_attr:
            return f"{text}{arg.type_list_attr}..."
        text += arg.type_attr or tf.as_dtype(arg.type).name
        if attribute := unseen.pop(arg.type_attr, None):
            text += family(attribute)
            if attribute.HasField("default_value"):
                text += "=" + tf.as_dtype(attribute.default_value.type).name
        return text

    operands = ", ".join(argument(arg, False) for arg in op.input_arg)
    results = ", ".join(argument(arg, len(op.output_arg) > 1) for arg in op.output_arg)
    required = [
        name
        for name, attribute in unseen.items()
        if attribute.type not in DERIVED and not attribute.HasField("default_value")
    ]
    return f"{operands} -> {results}".strip() + "; " * bool(required) + " ".join(required)


def test_each_row_agrees_with_the_registry():
    rows = table()
    assert len(rows) == len(dict(rows)) > 450
    written = {name: re.sub(r"/\d", "", signature) for name, signature in rows}
    assert written == {name: spell(op_def_registry.get(name)) for name in written}
