"""Between nested values and the flat names of a program's ports, such as `params['w'].mu`."""

import ast
import re
from collections.abc import Collection, Mapping
from typing import Any

import jax

Path = tuple[str | int, ...]
# An index, a key as Python prints it, or an attribute.
STEP = re.compile(r"""\[(\d+|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\]|\.([^\W\d]\w*)""")


def path_of(name: str) -> Path:
    """A key and an attribute are one kind of step, so that a dict can stand for a named tuple."""
    head = re.split(r"[\[.]", name, maxsplit=1)[0]
    rest = name[len(head) :]
    if STEP.sub("", rest):
        return (name,)
    return head, *(field or ast.literal_eval(key) for key, field in STEP.findall(rest))


def flatten(tree: Mapping[str, Any], names: Collection[str], what: str) -> dict[str, Any]:
    """The leaves of `tree` under `names`, all of which it must have."""
    by_path, known = {path_of(name): name for name in names}, set(names)
    leaves = {}
    for key, value in tree.items():
        for steps, leaf in [((), value)] if key in known else jax.tree.leaves_with_path(value):
            name = key + jax.tree_util.keystr(steps)
            leaves[name if name in known else by_path.get(path_of(name), name)] = leaf
    missing, unknown = [x for x in names if x not in leaves], [x for x in leaves if x not in known]
    if missing or unknown:
        raise ValueError(f"in {what}, {missing} are missing, and {unknown} are unknown")
    return leaves


def nest(leaves: Mapping[str, Any]) -> dict[str, Any]:
    """Dicts and lists. Names that make no tree, as `a.b` beside `a.b.c`, stay as they are."""
    paths = {name: path_of(name) for name in leaves}
    inner = {path[:end] for path in paths.values() for end in range(len(path))}
    flat = {path[0] for path in paths.values() if path in inner}
    tree: dict[Any, Any] = {}
    for name, leaf in leaves.items():
        *steps, last = (name,) if paths[name][0] in flat else paths[name]
        node = tree
        for step in steps:
            node = node.setdefault(step, {})
        node[last] = leaf
    return {key: _with_lists(value) for key, value in tree.items()}


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    children = {key: _with_lists(value) for key, value in node.items()}
    is_list = set(children) == set(range(len(children)))
    return [children[index] for index in range(len(children))] if is_list else children
