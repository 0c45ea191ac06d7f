import json
import re
import runpy

from harness.command import ROOT, lathe

LISTING = ROOT / "src/formats/tf/BridgeOps.def"


def test_the_list_is_that_of_the_installed_tensorflow():
    assert runpy.run_path(str(ROOT / "scripts/bridge_ops.py"))["listing"]() == LISTING.read_text()


def test_each_op_of_the_bridge_is_read_or_has_a_reason():
    version, *ops = re.findall(r'"([^"]+)",', LISTING.read_text())
    left = set(ops) - set(json.loads(lathe("ops", "--json"))["tensorflow"])
    page = lathe("ops")
    reasons = dict(re.findall(r"^\| `(\w+)` \| (.+) \|$", page, re.MULTILINE))
    assert set(reasons) == left
    assert not [op for op, reason in reasons.items() if reason == "No reason is known"]
    assert f"{version} can compile {len(ops)} ops" in page
    assert f"{len(ops) - len(left)} of them" in page
