"""The reports of `doctor`, `gc`, `restore` and `store copy`, as text."""

import time

from click import style

from stretto.core.events import Json
from stretto.core.text import count, listing, plain

MAX_LISTED = 40


def diagnosis(items: list[Json]) -> str:
    marks = {
        "ok": style("✓", fg="green"),
        "absent": style("-", dim=True),
        "warning": style("!", fg="yellow"),
        "problem": style("✗", fg="red"),
    }
    lines = []
    for item in items:
        lines.append(f"{marks[item['state']]} {plain(item['name']):<12} {plain(item['detail'])}")
        lines += [style(f"  {'':<12} {plain(item['remedy'])}", dim=True)] if item["remedy"] else []
    return "\n".join(lines)


def collected(report: Json) -> str:
    verbs = {"removed": "Would remove" if report["dry_run"] else "Removed", "kept": "Kept"}
    lines = [
        f"{verb} {item['what']} {item['name']}: {item['why']}."
        for group, verb in verbs.items()
        for item in report[group]
    ]
    return plain("\n".join(lines)) or "Nothing to clean up."


def copied(report: Json) -> str:
    rows = {table: number for table, number in report["tables"].items() if number}
    return plain(
        "\n".join(
            [
                *(f"{number:>10,}  {table}" for table, number in rows.items()),
                f"Copied {count(sum(rows.values()), 'row')} to {report['target']}, and read each table back unchanged.",
                f"Set STRETTO_STORE to that URL to use it. {report['source']} is as it was.",
            ]
        )
    )


def snapshots(entries: list[Json]) -> str:
    wide = max((len(each["id"]) for each in entries), default=0)
    lines = []
    for each in entries:
        taken = time.strftime("%b %d %H:%M", time.localtime(each["at"]))
        changes = "still open" if each["files"] is None else count(each["files"], "change")
        lines.append(f"{each['id']:<{wide}}  {taken}  {changes}, in {listing(each['paths'], 3)}")
    return _shown(lines) or "No snapshots. A run that changes files in place leaves one."


def restored(report: Json) -> str:
    remove, put_back = ("Would remove", "Would put back") if report["dry_run"] else ("Removed", "Put back")
    changes = report["changes"]
    lines = _each(f"{put_back} {{}}", [path for path in changes if changes[path] != "create"] + [*report["moved_back"]])
    lines += _each(f"{remove} {{}}", [path for path in changes if changes[path] == "create"])
    lines += _each("No copy of {}", report["not_restored"])
    lines += _each("Kept {}, which has changed since the run", report["kept"])
    if report["kept"]:
        lines.append(f"`stretto restore {report['id']} --force` undoes those too.")
    if changes and report["includes_later_changes"]:
        lines.append("The run did not record where it ended, so this may include changes that were made after it.")
    if report["undo"]:
        lines.append(f"`stretto restore {report['undo']}` undoes this.")
    return _shown(lines) or f"There is nothing of {plain(report['id'])} to undo."


def _each(template: str, paths: list[str]) -> list[str]:
    lines = [template.format(path) for path in paths[:MAX_LISTED]]
    if len(paths) > MAX_LISTED:
        lines.append(f"  and {len(paths) - MAX_LISTED:,} more; --json lists them all")
    return lines


def _shown(lines: list[str]) -> str:
    """A file's name may hold a line break, or bytes that are no text."""
    return "\n".join(plain(line.encode(errors="replace").decode()).replace("\n", "?") for line in lines)
