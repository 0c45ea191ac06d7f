import os

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("XLA_FLAGS", "--xla_force_host_platform_device_count=8")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A file's tests share fixtures, and tests/tf a tally of ops, so each stays in one process."""
    for item in items:
        path = item.path.relative_to(config.rootpath / "tests")
        item.add_marker(pytest.mark.xdist_group("tf" if path.parts[0] == "tf" else str(path)))
