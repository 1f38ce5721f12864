// A round: what the agent said, what the checks and the reviewers found, and what changed.

import { get, redraw, runPath } from "./client.js";
import { h, lazy } from "./dom.js";
import { pill } from "./parts.js";
import { language, t } from "./words.js";

const MAX_LINES = 3000;
const MAX_COLUMNS = 2000;

/** While changed tests await a ruling, their old versions are expected to fail. */
export const checks = (results, awaitsRuling) =>
  h("ul.checks", results.map((check) =>
    h(`li.${check.passed ? "good" : awaitsRuling ? "warn" : "bad"}`,
      h("b", { "aria-label": t(check.passed ? "passed" : "failed") }, markOf(check, awaitsRuling)),
      h("span", h("code", check.command), " ",
        h("small", [check.summary, check.hidden && t("hidden"), check.with_base_tests && t("with the base's tests")].filter(Boolean).join(" · "))))));

/** The latest comes open, and stays so for a round more, in case it is being read. */
export const roundOf = (round, age, diff) =>
  lazy("details", `${round.number} ${age < 2}`, `${language()} ${diff.state(round.number)} ${age < 2 && JSON.stringify(round)}`,
    () => build(round, !age, diff));

const build = (round, latest, diff) =>
  h("details.round", { open: latest },
    h("summary", h("b", `${t("Round")} ${round.round}`), h("code", round.commit.slice(0, 7)),
      round.passed !== null && pill(round.passed ? "passed" : round.findings.length ? "findings" : "failed")),
    round.account && h("p.said", round.account),
    checks(round.checks, round.awaits_ruling),
    h("ul.checks",
      round.votes.map((vote) =>
        h(`li.${vote.verdict === "pass" ? "good" : "warn"}`, h("b", vote.verdict === "pass" ? "✓" : "!"),
          h("span", vote.reviewer, " ", h("small", t(vote.verdict ?? "unknown"))))),
      round.findings.map((finding) => h("li.warn.finding", h("b", finding.id), h("span", finding.text, " ", finding.severity && h("small", t(finding.severity)))))),
    round.start === round.commit ? h("small", t("Nothing changed.")) : diff(round.number, round.commit, latest));

/** Returns what draws a round's diff, or the whole run's. Each is fetched once, when it is first opened. */
export function diffs(id) {
  const patches = new Map();
  const wanted = new Set();

  async function fetchOnce(key, round) {
    if (patches.has(key)) return;
    patches.set(key, { lines: [t("Loading…")] });
    const patch = await get(runPath(id, "diff"), round ? { round } : {}).then(({ diff }) => diff, (error) => error.message);
    const lines = patch.trimEnd().split("\n", MAX_LINES + 1);
    const cut = lines.length > MAX_LINES || lines.some((line) => line.length > MAX_COLUMNS);
    patches.set(key, { lines: withoutPlumbing(lines.slice(0, MAX_LINES)), cut });
    redraw();
  }

  const loaded = (round) => [...patches.keys()].filter((key) => key.startsWith(`${round} `)).map((key) => patches.get(key).lines.at(-1));
  const draw = (round, commit, open = false) => {
    const key = `${round} ${commit}`;
    const ontoggle = (event) => {
      event.target.open ? wanted.add(round) : wanted.delete(round);
      redraw();
    };
    if (wanted.has(round)) fetchOnce(key, round);
    const { lines, cut } = wanted.has(round) ? patches.get(key) : { lines: [] };
    return h("details.patch", { open, ontoggle }, h("summary", t("Diff")),
      lazy("pre", "lines", lines, () => h("pre", { tabindex: 0 }, lines.map(coloured))),
      cut && h("small", `${t("The rest is left out; see")} `, h("code", `stretto diff ${id}`)));
  };
  return Object.assign(draw, { state: (round) => `${wanted.has(round)} ${loaded(round)}` });
}

/** Only in a file's header: within a hunk, a line like `+++ b/` is a change. */
function withoutPlumbing(lines) {
  let header = false;
  return lines.filter((line) => {
    header = line.startsWith("diff --git ") || (header && !line.startsWith("@@"));
    return !(header && /^(index|---|\+\+\+) /.test(line));
  });
}

function coloured(line) {
  if (line.startsWith("diff --git ")) return h("span.file", line.replace(/^.* "?b\/|"$/g, ""));
  return h(`span.${{ "+": "added", "-": "removed", "@": "hunk" }[line[0]] ?? ""}`, line.slice(0, MAX_COLUMNS) || " ");
}

function markOf(check, awaitsRuling) {
  if (!check.passed) return awaitsRuling ? "!" : "✗";
  return check.ran_nothing ? "!" : "✓";
}
