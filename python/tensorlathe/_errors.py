from typing import NamedTuple


class Refusal(Exception):
    """A model or a file that cannot be handled. The text is the command's, and no file changed."""


class UsageError(Refusal, ValueError):
    """Options that are wrong whatever the model."""


class UnsupportedOp(NamedTuple):
    kind: str
    name: str
    types: str
    reason: str


class UnsupportedOps(Refusal):
    """Ops that cannot be read, or that the target has no form for."""

    ops: tuple[UnsupportedOp, ...] = ()
    # Ways out.
    notes: tuple[str, ...] = ()
