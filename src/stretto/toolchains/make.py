"""Make."""

import re
from pathlib import Path

from stretto.toolchains.settings import read
from stretto.toolchains.subjects import Ran, Tree
from stretto.toolchains.toolchain import Toolchain

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_KINDS = r"(unit|integration|e2e|all|ci)"
_CHECKING = re.compile(rf"({_KINDS}[-_]?)?(tests?|checks?|specs?|verify|lint)([-_]{_KINDS})?|e2e")
_IDLE = re.compile(r"(?m)^g?make(\[\d+\])?: (?:Nothing to be done for .(\S+)'|.(\S+)' is up to date)\.$")
_CHATTER = re.compile(r"g?make(\[\d+\])?: |$")
_CALL = re.compile(r"(?:^|[\s;&|(/])g?make\b([^;&|\n)<>]*)")
_RULE = re.compile(r"(?m)^([^\s#:=][^#:=\n]*):(?![:=])([^#;\n]*)")


class Make(Toolchain):
    runner_files = "Makefile makefile GNUmakefile *.mk justfile Justfile"
    hands_over = {"Makefile": r"^(?:test|check)\s*:.*(?:\n\t.*)*\s@?(\S+)$"}
    missing_tool = r"^make(\[\d+\])?: \*\*\* (\[.*\] Error 12[67]|No targets specified and no makefile found.*)$"

    def usual_check(self, tree: Tree) -> tuple[str, str] | None:
        for name in MAKEFILES:
            for target in ("test", "check"):
                if re.search(rf"(?m)^{target}\s*:(?!=)", tree.text(name)):
                    return f"make {target}", name
        return None

    def cannot_start(self, command: str, output: str) -> re.Match[str] | None:
        target = re.search(r"(?m)^make: \*\*\* No rule to make target .(\S+)'\.", output)
        if target and target[1] in command.split():
            return target
        return super().cannot_start(command, output)

    def ran_nothing(self, ran: Ran) -> str | None:
        # A build that is up to date before the tests is no fault, nor is an idle folder of a recursive make.
        alone = bool(re.fullmatch(r"(cd \S+ && )?(\w+=\S* )*\S*make\b[^;&|\n]*", ran.command.strip()))
        only_make_spoke = alone and all(_CHATTER.match(line) for line in ran.output.splitlines())
        for said in _IDLE.finditer(ran.output):
            target = said[2] or said[3]
            checking = _CHECKING.fullmatch(target)
            if (checking and not said[1]) or (only_make_spoke and (checking or not said[1])):
                return _reason(target, ran.folder)
        for arguments in _CALL.findall(ran.command):
            if target := _shadowed(arguments.split(), ran.folder):
                return _reason(target, ran.folder)
        return None


def _reason(target: str, folder: Path) -> str:
    if not (folder / target).exists():
        return f"make found nothing to do for `{target}`"
    kind = "folder" if (folder / target).is_dir() else "file"
    return f"make takes `{target}` for up to date, since a {kind} has that name and the target is not .PHONY"


def _shadowed(arguments: list[str], folder: Path) -> str | None:
    """A target for tests that a path of the same name stands in for. With `-s`, or among others, make does not say."""
    if any(re.fullmatch(r"-[a-z]*[BCf]\S*|--(always-make|directory|file|makefile)\S*", word) for word in arguments):
        return None
    text = next(filter(None, (read(folder / name) for name in MAKEFILES)), "").replace("\\\n", " ")
    needs: dict[str, list[str]] = {}
    for targets, prerequisites in _RULE.findall(text):
        for target in targets.split():
            needs.setdefault(target, []).extend(prerequisites.split())
    phony = needs.get(".PHONY", [])
    if re.search(r"(?m)^[-s]?include\s|^MAKEFLAGS.*(-B|always-make)", text) or "$" in "".join(phony):
        return None
    wanted = [word for word in arguments if word in needs]
    for target in wanted:  # which grows by each target's prerequisites
        if _CHECKING.fullmatch(target) and not needs[target] and target not in phony and (folder / target).exists():
            return target
        wanted += [each for each in needs[target] if each in needs and each not in wanted]
    return None
