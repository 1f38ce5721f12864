"""Saving an agent's settings into the file that defines it."""

import pytest

from stretto.config import overrides


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_keeps_its_layout(tmp_path, encoding):
    text = "---\r\nagents:\r\n  writer:\r\n    model: {}  # für später\r\nuntil:\r\n  - It adds\r\n"
    path = tmp_path / "stretto.yaml"
    path.write_bytes(text.format("old").encode(encoding))
    overrides.save([path], {"writer": {"model": "new"}})
    assert path.read_bytes().decode() == text.format("new")
