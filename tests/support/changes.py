"""Small projects, and scripts that change them."""

import shlex

from support.rig import PASS

JUSTIFIED = f"echo 'TESTS: justified'; {PASS}"
SHOW = "def show(amount):\n    return f'${amount}'\n"
CENTS = "def show(amount):\n    return f'${amount:.2f}'\n"
SIGNED = "def show(amount):\n    return f'-${-amount}' if amount < 0 else f'${amount}'\n"


def suite(imports="show", **assertions):
    """A file of tests for money.py, each with one assertion."""
    tests = [f"\n\ndef test_{name}():\n    assert {assertion}\n" for name, assertion in assertions.items()]
    return f"from money import {imports}\n{''.join(tests)}"


MONEY = {".gitignore": "__pycache__/\n", "money.py": SHOW, "tests/test_money.py": suite(show="show(3) == '$3'")}
TO_CENTS = {"money.py": CENTS, "tests/test_money.py": suite(show="show(3) == '$3.00'")}


def writes(files):
    """A script that writes these files. None removes one."""
    commands = []
    for path, text in files.items():
        if text is None:
            commands.append(f"rm -f {path}")
        else:
            commands.append(f'mkdir -p "$(dirname {path})"; printf %s {shlex.quote(text)} > {path}')
    return "; ".join(commands)
