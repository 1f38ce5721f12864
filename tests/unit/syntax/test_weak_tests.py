"""Tests that check less than they seem to."""

import pytest

from stretto.syntax.definitions import definitions_in
from stretto.syntax.edits import Edit
from stretto.syntax.source import Source
from stretto.syntax.weak_tests import newly_bypasses

GO = 'package a\n\nfunc TestA(t *testing.T) {{\n\tt.Run("b", func(t *testing.T) {{\n{}\t\tcheck(t)\n\t}})\n}}\n'


@pytest.mark.parametrize(
    ("added", "bypasses"),
    [
        ('\t\tt.Skip("later")\n', True),
        ("\t\treturn // for now\n", True),
        ("\t\tif wantErr {\n\t\t\treturn\n\t\t}\n", False),
    ],
)
def test_a_skip_or_an_early_return_within_a_test_is_seen(added, bypasses):
    [before], [after] = (definitions_in(Source("a_test.go", GO.format(text).encode())) for text in ("", added))
    assert newly_bypasses(Edit(before, after, "changed")) == bypasses
    assert not newly_bypasses(Edit(after, after, "same"))
