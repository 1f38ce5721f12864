"""`stretto ledger`. Its verbs are loaded when one is asked for, so that no other command pays for them."""

from collections.abc import Iterator

import click

from stretto.cli import options


class Verbs(options.Group):
    """The group of the ledger's commands. `prefix` is for a group within the group, as in `plan list`."""

    prefix = ""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({name.split()[0] for name in self._names()})

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        from stretto.cli.ledger.verbs import VERBS

        if name == "plan" and not self.prefix:
            (plan := Verbs("plan", help="Create, approve, close and list plans.")).prefix = "plan "
            return plan
        return VERBS[self.prefix + name]() if name in self._names() else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in (known := self.list_commands(ctx)) and not args[0].startswith("-"):
            from stretto.core.text import did_you_mean

            ctx.fail(f"There is no verb {args[0]!r}; {did_you_mean(args[0], known, '--help lists them.')}")
        return super().resolve_command(ctx, args)

    def _names(self) -> Iterator[str]:
        from stretto.cli.ledger.verbs import VERBS

        return (name.removeprefix(self.prefix) for name in VERBS if name.startswith(self.prefix))


@click.group(cls=Verbs)
def ledger() -> None:
    """Share tasks, claims, handoffs and evidence between people and agents.

    \b
    See where things stand:   stretto ledger board
    Take the next task:       stretto ledger next --agent-id ID --capability write_code
    Have Stretto do a plan:   stretto ledger work PLAN

    Each project has a ledger of its own. Verbs, flags and JSON are those of MAC's `mac-agent`.
    """


COMMANDS = (ledger,)
