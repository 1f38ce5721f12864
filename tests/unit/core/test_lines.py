"""Cutting a stream into lines."""

from hypothesis import given
from hypothesis import strategies as st

from stretto.core.lines import LineBuffer


@given(st.lists(st.text("ab\n", max_size=8).map(str.encode)))
def test_lines_come_out_whole_however_a_stream_is_cut_and_long_ones_empty(chunks):
    buffer = LineBuffer(4)
    lines = [line for chunk in chunks for line in buffer.feed(chunk)] + [buffer.take()]
    assert lines == [line if len(line) <= 4 else b"" for line in b"".join(chunks).split(b"\n")]
