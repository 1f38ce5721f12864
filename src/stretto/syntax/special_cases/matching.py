"""Which new branches exist only for the sake of a test's values."""

from stretto.syntax.special_cases.branches import Branch
from stretto.syntax.special_cases.examples import Example
from stretto.syntax.special_cases.values import Rarity, rarity


def why_suspect(branch: Branch, examples: list[Example], goal: str) -> str | None:
    keys = [key.value for key in branch.keys]
    if all(key in goal for key in keys) or not branch.results:
        return None
    for example in examples:
        matches = set(keys) <= set(example.inputs) and set(branch.results) <= set(example.expected)
        if matches and example.callee == branch.function and sum(map(rarity, keys)) >= Rarity.ARBITRARY:
            return f"it branches on {' and '.join(keys)}, which {example.path} passes to {example.callee}()"
    return None
