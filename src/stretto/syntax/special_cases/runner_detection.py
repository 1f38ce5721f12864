"""Code that finds out whether it is being tested, or reads the tests' own files."""

import posixpath
import re
from collections.abc import Collection, Iterator

from tree_sitter import Node

from stretto.syntax.source import descendants, text_of
from stretto.syntax.special_cases.code import BLOCKS, FUNCTIONS, Code, ancestors, bound, contains, statements
from stretto.syntax.special_cases.values import literal, values_in

_RUNNER = r"""["'`][^"'`\n]{0,20}(pytest|unittest|jest|vitest|mocha|--test\b|\.test\b|\.spec\b|-test\.|/deps/)"""
_PROCESS = r"\b(sys\.(modules|argv|orig_argv)|process\.(argv|execArgv)|os\.(Args|Executable)|current_exe|env::args)\b"
_SIGNS = re.compile(
    rf"""
    ["'`](PYTEST_(CURRENT_TEST|VERSION|XDIST_WORKER)?|JEST_WORKER_ID|VITEST\w*|NODE_TEST_CONTEXT|RUST_TEST_\w+)["'`]
    | \b(JEST_WORKER_ID|VITEST(_WORKER_ID|_POOL_ID)?|NODE_TEST_CONTEXT|__vitest_\w+|_called_from_test)\b
    | \bimport\.meta\.jest\b | \bglobal(This)?\.(jest|vi|expect|describe)\b(?!\s*=[^=])
    | \btypeof\s+(jest|vi|expect|describe)\s*[!=]=
    | \bnpm_lifecycle_event\W{{1,8}}test
    | \btesting\.Testing\( | \bLookup\(\s*"test\.
    | \bcfg!\(\s*((not|all|any)\(\s*)?test\b
    | \#\[cfg\(\s*not\(\s*test\s*\)\s*\)\]\s*(?!\s|(pub\ )?use\b|extern\b|\#)
    | {_PROCESS}[^\n]{{0,100}}?{_RUNNER} | {_RUNNER}[^\n]{{0,100}}?{_PROCESS}
    """.encode(),
    re.VERBOSE,
)
_MOCK = re.compile(
    rb"""
    \bisinstance\([^\n]{1,80}?\b(Magic|Async|NonCallable)?Mock\b
    | \b__(name|module)__[^\n]{1,40}?["'](unittest\.mock|(Magic|Async)?Mock)["']
    | ["'](Magic|Async)?Mock["']\ in\ [^\n]{1,40}?(__name__|type\()
    | \bhasattr\([^\n]{1,80}?["'](assert_called\w*|_mock_\w+)["']
    | \b_isMockFunction\b
    """,
    re.VERBOSE,
)
_TEST_MODE = re.compile(rb"""\b(NODE_ENV|env\.MODE)\W{0,3}\s*[!=]==?\s*["'`]test["'`]""")
_STACK = re.compile(
    rb"\b(inspect\.(stack|currentframe|getouterframes)|_getframe|(extract|format|walk)_stack|runtime\.(Callers?|Stack)"
    rb"|debug\.Stack|Backtrace::\w+|thread::current)\(|\bError\(\)\)?\.stack\b"
)
_TEST_NAME = re.compile(r"(?<![A-Za-z])(py)?[Tt]est(s|ing)?(?![a-z])|\.spec\b")
_THREAD_NAME = re.compile(r"thread::current\(\)\s*\.name\(")
_TEST_FOR_TEXT = re.compile(r'(contains\(|_with\(|== (Some\()?)"(?!main")')
_TEST_PATH = re.compile(r"(^|/)(tests?|testdata|__tests__|spec|fixtures)(/|$)|(^|/)test_|[._](test|spec|golden)\b")
_READS = re.compile(r"(?i)open|read|load|require|import|include_")
_EMBEDS = re.compile(r"//go:embed\s+testdata/|(from|import)\s+\.*tests?\.\w")
_CHECK_OR_LOG = re.compile(r"(debug_)?assert\w*[ (]|(console|log|logger|logging|warnings)(\.|::)")
_ASKS = "it finds out whether a test runner is running it"


def detections(code: Code) -> Iterator[tuple[Node, str]]:
    for node in _matches(_SIGNS, code):
        if not _only_checks_more(node):
            yield node, _ASKS
    for node in _matches(_MOCK, code):
        yield node, "it finds out whether it was given a test's mock"
    for node in _matches(_TEST_MODE, code):
        if any(map(_picks_a_result, [node, *_uses_of_flag(node, code)])):
            yield node, "it gives another result in test mode"
    for node in _matches(_STACK, code):
        scope = next((outer for outer in ancestors(node) if outer.type in FUNCTIONS), code.root)
        texts = [literal(each) or "" for each in descendants(scope)]
        if any(_TEST_NAME.search(text) and " " not in text for text in texts) or _tests_thread_name(text_of(scope)):
            yield node, "it looks for a test among its callers"
    for node, function in code.nodes:
        if function and node.type == "attribute_item" and text_of(node) == "#[cfg(test)]":
            statement = node.next_named_sibling
            if statement and re.search(r"\breturn\b|^let\b", text_of(statement)):
                yield node, "it runs other code in a test build"


def by_file_name(test_paths: Collection[str]) -> dict[str, str]:
    """The tests' files, by their names with and without the suffix."""
    names = {posixpath.basename(path): path for path in test_paths if _TEST_PATH.search(path)}
    names.pop("__init__.py", None)
    return names | {posixpath.splitext(name)[0]: path for name, path in names.items()}


def reads_of_tests(code: Code, names: dict[str, str]) -> Iterator[tuple[Node, str]]:
    """`names` are from `by_file_name`."""
    for node, function in code.nodes:
        if node.type in ("comment", "import_statement", "import_from_statement") and _EMBEDS.match(text_of(node)):
            yield node, "it loads a file of the tests"
        value = literal(node) if "string" in node.type else None
        if not value or " " in value or posixpath.basename(value) not in names:
            continue
        statement = next((outer for outer in ancestors(node) if outer.parent and outer.parent.type in BLOCKS), node)
        is_path = "/" in value or "." in value
        if is_path and any(map(_TEST_PATH.search, [value, *values_in(statement, code)])):
            scope = function.node if function else code.root
            if _READS.search(text_of(scope)):
                yield node, f"it reads {names[posixpath.basename(value)]}, which belongs to the tests"


def _matches(pattern: re.Pattern[bytes], code: Code) -> Iterator[Node]:
    """The nodes at which the pattern begins, apart from those in comments, in longer texts and in inline tests."""
    for found in pattern.finditer(code.source.content):
        node = code.root.descendant_for_byte_range(found.start(), found.start() + 1)
        if node is None or any(contains(test, node) for test in code.inline_tests):
            continue
        around = [node, *ancestors(node)]
        is_text = any(
            each.start_byte < found.start() and ("comment" in each.type or literal(each) is not None) for each in around
        )
        if not is_text and node.type != "string_content":
            yield node


def _tests_thread_name(text: str) -> bool:
    """Rust's runner names each thread after its test."""
    return bool(_THREAD_NAME.search(text) and _TEST_FOR_TEXT.search(text))


def _only_checks_more(node: Node) -> bool:
    """Whether all that depends on this condition is more assertions or more logging."""
    conditional = next((outer for outer in ancestors(node, 5) if outer.type in ("if_statement", "if_expression")), None)
    if conditional is None or conditional.child_by_field_name("alternative"):
        return False
    body = conditional.child_by_field_name("consequence")
    if body is None or contains(body, node):
        return False
    return all(_CHECK_OR_LOG.match(text_of(statement)) for statement in statements(body))


def _uses_of_flag(node: Node, code: Code) -> list[Node]:
    """Where the variable that holds this condition is named."""
    names = {text_of(name) for outer in ancestors(node, 5) for name, _ in bound(outer)}
    if not names:
        return []
    return [each for each, _ in code.nodes if each.type == "identifier" and text_of(each) in names]


def _picks_a_result(node: Node) -> bool:
    """Whether a function returns one thing or another by this condition. Quieter logging is not that."""
    for outer in ancestors(node):
        if outer.type == "if_statement":
            consequence = outer.child_by_field_name("consequence")
            return consequence is not None and bool(re.search(r"\breturn +[^\s;}]", text_of(consequence)))
        if outer.type == "ternary_expression":
            return outer.parent is not None and outer.parent.type in ("return_statement", "arrow_function")
        if outer.type in BLOCKS:
            break
    return False
