"""What the tests share: the command, the real runtimes, and the comparison of results."""
