// The ledger, as a board with its dependencies.

import { get, reload, runLink } from "./client.js";
import { h } from "./dom.js";
import { graph, panel, pill } from "./parts.js";
import { t } from "./words.js";

const ORDER = ["blocked", "ready", "in progress", "review", "failed", "completed", "cancelled"];
const ALWAYS = ["ready", "in progress", "completed"];
let plan = "";

export const ledgerView = () => ({
  concerns: (event) => event.run.startsWith("ledger:"),
  load: () => get("/board", { limit: 30, ...(plan && { plan_id: plan }) }),
  render(board) {
    const columns = ORDER.map((name) => board.columns.find((each) => each.name === name));
    const cards = columns.flatMap((column) => column.cards.map((card) => ({ ...card, column: column.name })));
    const needed = new Set(cards.flatMap((card) => card.depends_on));
    const linked = cards.filter((card) => card.depends_on.length || needed.has(card.task_id));
    const onchange = (event) => reload((plan = event.target.value));
    return [
      h(".heading", h("h1", t("Ledger"), h("small", board.project)),
        board.plans.length > 0 && h("select", { onchange, "aria-label": t("Plan") }, h("option", { value: "" }, t("All plans")),
          board.plans.map((each) => h("option", { value: each.plan_id, selected: each.plan_id === plan, "data-key": each.plan_id },
            `${each.plan_id}: ${each.goal.slice(0, 50)}`)))),
      cards.length
        ? h(".board", columns.filter((column) => column.total || ALWAYS.includes(column.name)).map(lane))
        : h("p.calm", t("No tasks yet. Add one with"), " ", h("code", "stretto ledger submit")),
      h(".stack",
        linked.length > 0 && panel("Dependencies", graph(linked.map((card) => ({ id: card.task_id, needs: card.depends_on, status: card.column })))),
        board.conflicts.length > 0 && panel("Open conflicts", board.conflicts.slice(-30).map((each) =>
          h("p.amendment", pill(each.severity === "blocking" ? "blocking" : "warning"), each.description)))),
    ];
  },
});

const lane = (column) =>
  h("section.lane", { "data-key": column.name },
    h("h2", pill(column.name), h("small", column.total)),
    column.cards.map((card) =>
      h("article.card", { "data-key": card.task_id },
        h("code", card.task_id), h("p", card.summary.slice(0, 200)),
        card.waits_for.length > 0 && h("small", `${t("after")} ${card.waits_for.join(", ")}`),
        card.awaits_approval && h("small", t("awaits approval")),
        card.lease?.run ? h("a", { href: runLink(card.lease.run) }, card.lease.run)
          : h("small", [card.agent_id, card.status === "failed" && card.error_code].filter(Boolean).join(" · ")))),
    column.total > column.cards.length && h("small", `${column.total - column.cards.length} ${t("more")}`));
