"""Rules of docs/internals/architecture.md that neither the compiler nor the linker enforces."""

import re
from collections import defaultdict

from harness.command import ROOT

FORMATS = [path.name for path in (ROOT / "src/formats").iterdir() if path.is_dir()]
# Ops decompose into formulas.
UPWARDS = {"ir": {"formulas"}}
TEXT = re.compile(r"""//.*|/\*[\s\S]*?\*/|R"\([\s\S]*?\)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""")
SCOPE = re.compile(
    r"\bnamespace\s*(?P<space>[\w:]*)\s*\{"
    r"|\b(?:class|struct|enum)\s+(?P<type>\w+)\s*(?:final\s*)?(?::(?!:)[^;{}]*)?\{"
    r"|[{}]"
)


def sources(*folders):
    paths = (path for folder in folders for path in sorted((ROOT / folder).rglob("*")))
    return [path for path in paths if path.suffix in (".h", ".cpp")]


def shared_types(code):
    """The full names of the types that `code` defines directly in a namespace with a name."""
    scopes = []
    for match in SCOPE.finditer(TEXT.sub("", code)):
        if match["type"] and all(scopes):
            yield "::".join([*scopes, match["type"]])
        if match[0] == "}":
            scopes.pop()
        else:
            scopes.append(match["space"])


def test_the_scan_finds_types_that_other_files_can_clash_with():
    code = """namespace a { namespace { struct Own {}; } // struct Comment {
      class Shared : public Base<int> { struct Inner { char c = '}'; }; };
      void f() { struct Local {}; } namespace b::c { enum class Deep : int { One }; } }"""
    assert list(shared_types(code)) == ["a::Shared", "a::b::c::Deep"]


def test_no_two_files_define_one_type():
    """The linker would give both the inline methods of one, which corrupts memory."""
    files = defaultdict(set)
    for path in sources("include", "src", "tools", "python"):
        for name in shared_types(path.read_text()):
            files[name].add(str(path.relative_to(ROOT)))
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}


def folders_in_order(folder):
    return re.findall(
        r"add_subdirectory\((?:src/)?(\w+)\)", (folder / "CMakeLists.txt").read_text()
    )


def included(folder):
    texts = (path.read_text() for path in sources(folder))
    return {name for text in texts for name in re.findall(r'#include "([\w/]+)/', text)}


def test_a_folder_includes_only_those_above_it():
    order = [name for name in folders_in_order(ROOT) if (ROOT / "src" / name).is_dir()]
    assert set(order) == {path.name for path in (ROOT / "src").iterdir() if path.is_dir()}
    for position, folder in enumerate(order):
        below = {name.split("/")[0] for name in included(f"src/{folder}")} & {
            *order[position + 1 :]
        }
        assert below == UPWARDS.get(folder, set()), folder


def test_formats_know_nothing_of_each_other():
    for folder in FORMATS:
        names = (name.split("/") for name in included(f"src/formats/{folder}"))
        others = {parts[1] for parts in names if parts[0] == "formats"} - {folder}
        assert others == ({"hlo"} if folder == "tf" else set()), folder


def test_the_driver_names_no_format():
    assert not [name for name in included("src/driver") if name.startswith("formats")]


def test_the_library_prints_nothing():
    printing = [
        path.name for path in sources("src") if re.search(r"\b(errs|outs)\(\)", path.read_text())
    ]
    # `lathe opt` is MLIR's own tool, and no part of the installed library.
    assert printing == ["Opt.cpp"]
