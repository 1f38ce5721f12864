"""The reports of `doctor`, `gc`, `restore` and `store copy`, as text."""

import time

from click import style

from stretto.core.events import Json
from stretto.core.text import count, listing, plain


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
    lines = [
        f"{each['id']:<{wide}}  {time.strftime('%b %d %H:%M', time.localtime(each['at']))}  "
        f"{count(each['files'], 'file')} of {listing(each['paths'], 3)}"
        for each in entries
    ]
    return plain("\n".join(lines)) or "No snapshots. `snapshots.external_paths` names the folders to take them of."


def restored(report: Json) -> str:
    verbs = ("Would remove", "Would put back") if report["dry_run"] else ("Removed", "Put back")
    lost = set(report["not_restored"])
    lines = [
        f"No copy of {path}, which was past the size limit" if path in lost else f"{verbs[what != 'create']} {path}"
        for path, what in report["changes"].items()
    ]
    lines += [f"`stretto restore {report['undo']}` undoes this."] if report["undo"] else []
    return plain("\n".join(lines)) or f"Nothing has changed since {report['id']}."
