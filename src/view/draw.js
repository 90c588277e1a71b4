"use strict";
// Draws the top of the page. All text goes in as text nodes, never as markup.

const STATES = ["success", "failure", "timeout", "denied", "cancelled", "unknown", "paused", "unfinished", "damaged"];
const QUESTIONS = {
  unaltered: "Was an entry changed afterwards?",
  complete: "Was the end cut off?",
  coverage: "Is every action in here?",
  authorship: "Who wrote it?",
  time: "Did it happen when it says?",
};
const HEADLINES = { intact: "No damage found", damaged: "Damaged", unchecked: "Could not check", unmet: "Demands not met", nonconforming: "Not conforming" };
// Characters that would reorder the text around them, or not show.
const ACTIVE = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

const $ = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en-US");
const counted = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
const total = (counts) => Object.values(counts).reduce((sum, calls) => sum + calls, 0);
const moment = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const inWords = (counts) => STATES.filter((state) => counts[state]).map((state) => `${number(counts[state])} ${state}`).join(", ");

function fill(element, ...children) {
  const shown = (child) => child instanceof Node ? child : String(child).replace(ACTIVE, (mark) => `\\u{${mark.charCodeAt(0).toString(16)}}`);
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0).map(shown));
  return element;
}

function make(tag, className, ...children) {
  return fill(Object.assign(document.createElement(tag), { className }), children);
}

function styled(element, style, title = "") {
  Object.assign(element.style, style);
  return Object.assign(element, { title });
}

const pill = (tone, text = tone) => make("span", `pill ${tone}`, text);
const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? make("code", "", part) : part));
const facts = (pairs) => pairs.filter(([, value]) => value).map(([name, value]) => [make("dt", "", name), make("dd", "", value)]);
const stack = (counts) => STATES.filter((state) => counts[state]).map((state) => styled(make("div", state), { flex: counts[state] }));

function table(heads, rows) {
  const row = (tag) => (cells) => make("tr", "", cells.map((cell) => make(tag, "", cell)));
  return rows.length > 0 && make("table", "", row("th")(heads), rows.map(row("td")));
}

function drawVerdict(report, showEntry) {
  $("verdict").className = `card ${report.status}`;
  fill($("headline"), HEADLINES[report.status]);
  const extras = [[report.denied_calls, "denied"], [report.unfinished_calls, "unfinished"]].filter(([calls]) => calls);
  const calls = [counted(report.calls, "call"), ...extras.map(([calls, word]) => `${number(calls)} ${word}`)].join(", ");
  fill($("summary"), `${counted(report.entries, "entry", "entries")}: ${calls}.`);
  fill($("rules"), report.aat && `The draft's verdict: ${report.aat.verdict}; completeness: ${report.aat.completeness}. Rules: ${report.aat.rules}.`);

  const damage = report.findings.filter((finding) => finding.severity === "damage" && finding.line);
  const end = Math.max(report.head?.seq ?? 0, ...damage.map((finding) => finding.line));
  const anchored = report.anchored_through;
  const isWeak = report.anchors.length > 0 && report.anchors.every((place) => place.weak);
  const guard = report.mac_through >= (report.head?.seq ?? 1) ? "chain and key only" : "chain only";
  const parts = [
    ["anchored", anchored, `1–${number(anchored)} anchored${isWeak ? ", in a file that this host can change" : ""}`],
    ["unanchored", end - anchored, `${number(anchored + 1)}–${number(end)} not anchored: ${guard}`],
  ].filter(([, size]) => size > 0);
  const marks = damage.map(({ line }) => styled(make("div", "damage"), { left: `${(100 * (line - 0.5)) / end}%` }, `line ${line}`));
  fill($("range"), parts.map(([tone, flex]) => styled(make("div", tone), { flex })), marks).ariaLabel = parts.map(([, , text]) => text).join("; ");
  fill($("range-legend"), parts.map(([tone, , text]) => make("span", tone, text)), damage.length > 0 && make("span", "damage", "damage"));

  fill($("findings"), report.findings.map(({ kind, severity, line, message }) => {
    const place = line && Object.assign(make("button", "link", `Line ${number(line)}`), { onclick: () => showEntry(line) });
    return make("li", "", pill(severity, kind.replaceAll("_", " ")), place, withCode(place ? `: ${message}` : sentence(message)));
  }));

  fill($("claims"), Object.entries(QUESTIONS).map(([name, question]) => {
    const { verdict, range, rests_on, raise_by } = report.claims[name];
    return make("article", "card",
      make("h2", "", name, pill(verdict)),
      make("p", "faint", question),
      make("p", "", range && make("b", "", `${range.map(number).join("–")}: `), withCode(range ? rests_on : sentence(rests_on))),
      raise_by && make("p", "next", "Next: ", withCode(raise_by)));
  }));
}

function drawCharts({ timeline, bar_seconds, totals, tools }) {
  const starts = Object.keys(timeline).map(Number);
  const [first, last] = [Math.min(...starts), Math.max(...starts)];
  const tallest = Math.max(...Object.values(timeline).map(total));
  const count = starts.length ? Math.max((last - first) / bar_seconds + 1, 24) : 0;
  const bars = Array.from({ length: count }, (_, index) => first + index * bar_seconds).map((start) => {
    const counts = timeline[start] ?? {};
    const height = total(counts) ? `max(3px, ${(100 * total(counts)) / tallest}%)` : "0";
    return styled(make("div", "", stack(counts)), { height }, `${moment(start * 1000)}: ${inWords(counts)}`);
  });
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"], [1, "second"]].find(([size]) => size <= bar_seconds);
  fill($("bar-width"), count > 0 && `· ${counted(bar_seconds / size, unit)} a bar, at most ${counted(tallest, "call")}`);
  fill($("timeline"), bars).ariaLabel = `Calls over time: ${inWords(totals) || "none"}`;
  fill($("axis"), count > 0 ? [first, first + count * bar_seconds].map((time) => make("span", "", `${moment(time * 1000)} UTC`)) : "No calls.");
  const label = (state) => `${number(totals[state])} ${state}${state === "damaged" ? " (no time known)" : ""}`;
  fill($("totals"), STATES.filter((state) => totals[state]).map((state) => make("span", state, label(state))));

  const ranked = Object.entries(tools).sort(([, one], [, other]) => total(other) - total(one));
  const rest = ranked.splice(ranked.length > 8 ? 7 : 8), merged = {};
  rest.forEach(([, counts]) => Object.entries(counts).forEach(([state, calls]) => (merged[state] = (merged[state] ?? 0) + calls)));
  if (rest.length) ranked.push([`${rest.length} more`, merged]);
  const most = Math.max(...ranked.map(([, counts]) => total(counts)));
  fill($("tools"), ranked.map(([tool, counts]) => {
    const share = styled(make("div", "share", stack(counts)), { width: `max(6px, ${(100 * total(counts)) / most}%)` }, inWords(counts));
    return [make("span", "mono", tool), Object.assign(share, { role: "img", ariaLabel: inWords(counts) }), make("span", "faint", number(total(counts)))];
  }));
}

function drawCase({ report, evidence, custody }) {
  const about = report.case, mono = (text) => text && make("span", "mono", text);
  $("case").hidden = !about;
  fill($("case-facts"), about && facts([
    ["Case", about.case_id], ["Ledger", mono(about.ledger_id)], ["Examiner", about.examiner], ["Mode", about.mode],
    ["State", report.closed_at ? `closed at entry ${report.closed_at}` : "open"], ["Merkle root", mono(report.tree?.root)],
        ["Bodies", report.withheld_bodies > 0 && "withheld, and with them the details of evidence and custody"],
    ...report.anchors.map(({ place, through }) => ["Anchor", `${place}, through entry ${number(through)}`]),
  ]));
  const tone = (state) => (["registered", "matches"].includes(state) ? "intact" : "damage");
  fill($("evidence"), table(["Evidence", "File", "Source", "SHA-256", "Last seen"],
    evidence.map((item) => [item.id, mono(item.path), item.source, mono(item.sha256), pill(tone(item.state), item.state.replaceAll("_", " "))])));
  fill($("custody"), table(["Custody (UTC)", "Item", "From", "To", "Purpose", "Entry"],
    custody.map(({ time, item, transfer, seq }) => [moment(time), item, transfer.from, transfer.to, transfer.purpose, seq])));
}

function drawOverview(overview, showEntry) {
  const name = overview.report.case?.case_id ?? `${overview.report.path} (${overview.report.format})`;
  fill($("title"), name);
  document.title = `${$("title").textContent} · callseal`;
  fill($("made"), `Checked ${moment(overview.made)} UTC`);
  fill($("narrowed"), overview.filter.length > 0 && `· only ${overview.filter.join(", ")}`);
  drawVerdict(overview.report, showEntry);
  drawCharts(overview);
  drawCase(overview);
}
