// The first page: what needs the user, and then the runs.

import { composer, controls } from "./actions.js";
import { get, may, reload, runLink } from "./client.js";
import { h } from "./dom.js";
import { pill, prose, status, tone } from "./parts.js";
import { ago, cost, duration, t } from "./words.js";

const PAGE = 25;
const query = { search: "", group: "all", offset: 0, limit: PAGE };
const spent = ({ known_cost_usd, unpriced_calls }) => cost(known_cost_usd, unpriced_calls);

function change(fields) {
  Object.assign(query, { offset: 0 }, fields);
  reload();
}

export const home = () => ({
  load: () => get("/overview", query),
  render: (data) => [
    h(".heading", h("h1", t("Needs you"), data.needs.length > 0 && h("span.count", data.needs.length)),
      h("dl.figures", figure("Active", data.active), figure("Spent today", spent(data.today)))),
    data.needs.length ? h(".needs", { "data-key": "needs" }, data.needs.map(need)) : h("p.calm", t("Nothing needs you.")),
    data.more_halted && h("button.quiet", { onclick: () => change({ group: "halted" }) }, t("Show all that halted")),
    h(".heading", { "data-key": "runs" }, h("h1", t("Runs")), filters()),
    data.runs.length ? table(data.runs) : h("p.calm", { "data-key": "none" }, query.search || query.group !== "all"
      ? t("No run matches.") : !may("work") ? t("Nothing yet.") : [t("No runs yet. Start one here, or with"), " ", h("code", 'stretto run "GOAL"')]),
    (data.more || query.offset > 0) && h(".buttons", { "data-key": "pages" },
      h("button", { disabled: !query.offset, onclick: () => change({ offset: query.offset - PAGE }) }, t("Newer")),
      h("button", { disabled: !data.more, onclick: () => change({ offset: query.offset + PAGE }) }, t("Older"))),
  ],
});

const figure = (name, value) => h("div", h("dt", t(name)), h("dd", value));

function need(run) {
  const [question] = run.questions;
  return h(`article.need.${tone(run.needs)}`, { "data-key": run.id },
    h("header", question || run.needs === "approval" ? pill(run.needs) : status(run), h("time", ago(run.updated_at))),
    h("a.goal", { href: runLink(run.id) }, run.goal),
    h("p", question ? question.text : prose(run.message ?? "")),
    question ? composer(run, question) : h(".buttons", controls(run, true), h("a.button", { href: runLink(run.id) }, t("Open"))));
}

const filters = () =>
  h(".filters",
    h(".segments", ["all", "active", "done", "halted", "stopped"].map((group) =>
      h("button", { "aria-pressed": String(group === query.group), onclick: () => change({ group }) }, t(group)))),
    h("input", { type: "search", id: "search", value: query.search, placeholder: `${t("Search runs")}  /`,
      "aria-label": t("Search runs"), oninput: (event) => change({ search: event.target.value }) }));

const table = (runs) =>
  h("table.runs",
    h("thead", h("tr", ["Run", "Status", "Rounds", "Time", "Cost", "Started"].map((name) => h("th", t(name))))),
    h("tbody", runs.map((run) =>
      h("tr", { "data-key": run.id },
        h("td", h("a.goal", { href: runLink(run.id) }, run.goal), h("small", [run.id, run.agent].filter(Boolean).join(" · "))),
        h("td", run.status === "done" && run.verified && !run.label && !run.proof_label ? pill("done", "verified") : status(run)),
        h("td", run.rounds || "–"), h("td", duration(run.elapsed)), h("td", spent(run.spent)), h("td", ago(run.created_at))))));
