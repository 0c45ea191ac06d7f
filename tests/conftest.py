import os
import zlib

import pytest
from harness import op_coverage, refusals

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("XLA_FLAGS", "--xla_force_host_platform_device_count=8")

# For each file of tests/tf, the ops that its tests compared, in whichever process they ran.
COMPARED_BY = {}


def pytest_addoption(parser):
    parser.addoption(
        "--one-in", type=int, default=1, help="run a fixed sample of one test in so many"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(session, config, items):
    session.collected = [item.nodeid.removeprefix("tests/") for item in items]
    items[:] = [x for x in items if zlib.crc32(x.nodeid.encode()) % config.option.one_in == 0]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    refusals.SEEN.clear()
    op_coverage.COMPARED.clear()
    result = yield
    item.user_properties.append(("compared", sorted(op_coverage.COMPARED)))
    if lines := refusals.surprises(item.nodeid.removeprefix("tests/"), refusals.SEEN):
        pytest.fail("\n".join(["tests/refusals.toml says otherwise:", *lines]), pytrace=False)
    return result


def pytest_runtest_logreport(report):
    if report.nodeid.startswith("tests/tf/"):
        ops = dict(report.user_properties).get("compared", ())
        COMPARED_BY.setdefault(report.fspath, set()).update(ops)


def pytest_sessionfinish(session):
    """A run of all of tests/tf must have compared each supported op with TensorFlow."""
    config = session.config
    if hasattr(config, "workerinput"):
        return
    is_part = config.option.keyword or config.option.one_in > 1 or "::" in "".join(config.args)
    files = set(config.rootpath.glob("tests/tf/**/test_*.py"))
    if session.exitstatus or is_part or files - {config.rootpath / path for path in COMPARED_BY}:
        return
    missing = op_coverage.missing(set().union(*COMPARED_BY.values()))
    line = f"\nTensorFlow ops that no test in tests/tf compares: {', '.join(missing) or 'none'}"
    config.get_terminal_writer().line(line, red=bool(missing))
    if missing:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
