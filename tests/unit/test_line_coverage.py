"""The comparison that `make coverage` makes."""

from support.line_coverage import lost_lines, record_of


def record(path, source, run, missed):
    path.write_text(source)
    return record_of({"files": {str(path): {"functions": {"f": {"executed_lines": run, "missing_lines": missed}}}}})


def test_a_line_is_lost_only_if_it_is_still_there_and_no_longer_runs(tmp_path):
    path = tmp_path / "module.py"
    before = record(path, "moved\nremoved\nlost\nnever\n", run=[1, 2, 3], missed=[4])
    after = record(path, "new\nnever\nlost\nmoved\n", run=[4], missed=[1, 2, 3])
    assert lost_lines(before, after) == [f"{path}: f: lost"]
