"""`${name}` in a string literal stands for a secret. It is put in as a cell is compiled, and never into its source."""

import ast
import re

REFERENCE = re.compile(r"\$\{(\w+)\}")


class Revealing(ast.NodeTransformer):
    def __init__(self, secrets: dict[str, str]) -> None:
        self._secrets = secrets

    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        if isinstance(node.value, str):
            node.value = REFERENCE.sub(lambda found: self._secrets.get(found[1], found[0]), node.value)
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        """In an f-string, it has been read as a dollar sign and a variable."""
        self.generic_visit(node)
        for at, (before, part) in enumerate(zip(node.values, node.values[1:], strict=False), 1):
            name = getattr(getattr(part, "value", None), "id", None)
            if name in self._secrets and isinstance(before, ast.Constant) and str(before.value).endswith("$"):
                before.value = str(before.value)[:-1]
                node.values[at] = ast.Constant(self._secrets[name])
        return node
