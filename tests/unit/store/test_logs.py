"""A log on disk is bounded."""

import pytest

from stretto.store import logs
from stretto.store.logs import Log
from stretto.store.redaction import Masker


@pytest.mark.parametrize("chunk", [7, 150, 10_000])
@pytest.mark.parametrize("lines", [10, 40, 41, 1000])
def test_a_log_keeps_its_start_and_end_and_its_reader_gets_everything(tmp_path, monkeypatch, lines, chunk):
    monkeypatch.setattr(logs, "HEAD_BYTES", 100)
    monkeypatch.setattr(logs, "TAIL_BYTES", 100)
    output = b"".join(b"%04d\n" % number for number in range(lines))
    read = []
    with Log(tmp_path / "log", Masker()) as log:
        log.reader = read.append
        for start in range(0, len(output), chunk):
            log.write(output[start : start + chunk])
            assert log.path.stat().st_size < 250
        assert log.excerpt(30).endswith(f"{lines - 1:04}")
    gap = f"\n[... {len(output) - 200:,} bytes left out ...]\n".encode()
    assert log.path.read_bytes() == (output if len(output) <= 200 else output[:100] + gap + output[-100:])
    assert b"".join(read) == output
