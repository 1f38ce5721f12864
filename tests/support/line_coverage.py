"""Saves which lines the tests ran, and lists those that an earlier record ran and this one did not.

`make coverage` runs this. A line is known by its file, its function and its text, so edits elsewhere do not count.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path


def record_of(report):
    """From coverage.py's JSON report: every line that can run, as one that was `run` or `missed`."""
    record = {"run": [], "missed": []}
    for name, file in report["files"].items():
        source = Path(name).read_text("utf-8").split("\n")
        for function, region in file["functions"].items():
            for state, key in (("run", "executed_lines"), ("missed", "missing_lines")):
                record[state] += [f"{name}: {function}: {source[number - 1].strip()}" for number in region[key]]
    return record


def lost_lines(before, after):
    """A line that has been removed is no loss."""
    no_longer_run = Counter(before["run"]) - Counter(after["run"])
    return sorted(no_longer_run & Counter(after["missed"]))


def share(record):
    total = len(record["run"]) + len(record["missed"])
    return f"{len(record['run']):,} of {total:,} lines ({len(record['run']) / total:.1%})"


def measured():
    import coverage

    measurement = coverage.Coverage()
    measurement.combine()
    with tempfile.NamedTemporaryFile() as report:
        measurement.json_report(outfile=report.name)
        return json.load(report)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path, help="the file to write")
    parser.add_argument("earlier", type=Path, nargs="?", help="a record to compare with")
    options = parser.parse_args()
    before = json.loads(options.earlier.read_text()) if options.earlier else None
    after = record_of(measured())
    options.record.write_text(json.dumps(after))
    print(f"The tests ran {share(after)}. The record is {options.record}.")
    if before:
        lost = lost_lines(before, after)
        print(f"Earlier they ran {share(before)}. No longer run: {len(lost)}", *lost, sep="\n")


if __name__ == "__main__":
    main()
