class Refusal(Exception):
    """A model or a file that cannot be handled. The text is the command's, and no file changed."""


class UsageError(Refusal, ValueError):
    """Options that are wrong whatever the model."""
