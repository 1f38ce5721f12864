"""Searches one changed file for special cases, beside one test file and without git."""

from stretto.syntax.source import Source, SourceChange
from stretto.syntax.special_cases.search import Search, examples_of

TEST_PATHS = {
    "py": "tests/test_it.py",
    "js": "test/it.test.js",
    "ts": "test/it.test.ts",
    "go": "it_test.go",
    "rs": "tests/it.rs",
}
WRAPPERS = {"py": "{}\n", "go": "package it\n{}\n"}


def search(suffix, code, test="", *, before="", goal="Make it work", test_is_new=False, data=None, path="it"):
    def source(path, text):
        return Source(path, WRAPPERS.get(path.rpartition(".")[2], "{}").format(text).encode())

    files = {TEST_PATHS[suffix]: test, **(data or {})}
    tests = [
        SourceChange(source(name, "" if test_is_new else text), source(name, text)) for name, text in files.items()
    ]
    change = SourceChange(source(f"{path}.{suffix}", before), source(f"{path}.{suffix}", code))
    examples = [example for each in tests for example in examples_of(each, only_inline=False)]
    return Search([change], goal).suspects(examples, files)


def go_test(body):
    return f"func TestIt(t *testing.T) {{\n{body}\n}}"


def rust_test(body):
    return f"#[test]\nfn it() {{ {body} }}"
