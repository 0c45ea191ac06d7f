"""Which TensorFlow ops have been compared with TensorFlow, of those that lathe supports."""

import json

from harness.command import lathe

# These ops exist only in MLIR, so TensorFlow cannot run them.
NOT_RUNNABLE = {"CaseRegion", "IfRegion", "LegacyCall", "WhileRegion", "DTensorLayout"}
# The op types that the running test has compared.
COMPARED = set()


def live_ops(graph_def, outputs):
    """The types of the nodes that the named ones depend on, also inside functions."""
    functions = {function.signature.name: function for function in graph_def.library.function}
    bodies = {name: {x.name: x for x in function.node_def} for name, function in functions.items()}
    bodies[None] = {node.name: node for node in graph_def.node}
    kinds, pending = set(), [(None, name) for name in outputs]
    while pending:
        body, name = pending.pop()
        if not (node := bodies[body].pop(name.lstrip("^").partition(":")[0], None)):
            continue
        kinds.add(node.op)
        pending += [(body, operand) for operand in node.input]
        called = [f.name for x in node.attr.values() for f in (x.func, *x.list.func) if f.name]
        for callee in called:
            ends = [*functions[callee].ret.values(), *functions[callee].control_ret.values()]
            pending += [(callee, end) for end in ends]
    return kinds


def record(graph_def, outputs):
    COMPARED.update(live_ops(graph_def, outputs))


def missing(compared):
    supported = set(json.loads(lathe("ops", "--json"))["tensorflow"])
    assert len(supported) >= 300
    return sorted(supported - compared - NOT_RUNNABLE)
