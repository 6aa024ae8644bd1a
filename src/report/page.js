"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const number = (n) => n.toLocaleString("en", { maximumFractionDigits: 1 });
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const duration = (ms) => (ms < 1000 ? `${number(ms)} ms` : `${number(ms / 1000)} s`);
const stamp = (time) => new Date(time).toISOString().replace("T", " ");
const nameOf = (rule) => rule.name || rule.id;
// Direction marks could make a command read as another, so they are spelt out.
const visible = (text) => text.replace(/\p{Bidi_Control}/gu, (mark) => `[U+${mark.charCodeAt(0).toString(16)}]`);
const clip = (text, most = 120) =>
  visible(text.length > most ? `${text.slice(0, most).replace(/[\ud800-\udbff]$/, "")}…` : text);

// `append` makes text nodes of strings, so nothing in the data becomes markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}
const html = (tag, style, ...children) => fill(document.createElement(tag), style ? { class: style } : {}, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const say = (text, style) => html("p", style, text);
const tiles = (...items) => html("dl", "tiles", items.map(([name, value, style]) =>
  html("div", "", html("dt", "", name), html("dd", style, value))));

function yAxis(most, log) {
  if (log) {
    const powers = Math.ceil(Math.log10(most));
    const ticks = [0, ...Array.from({ length: powers + 1 }, (_, power) => 10 ** power)];
    return { ticks, share: (n) => (n ? (Math.log10(n) + 0.5) / (powers + 0.5) : 0) };
  }
  const power = 10 ** Math.max(0, Math.floor(Math.log10(most / 5)));
  const step = [1, 2, 5, 10].find((factor) => factor * power * 5 >= most) * power;
  const steps = Math.ceil(most / step);
  return { ticks: Array.from({ length: steps + 1 }, (_, i) => i * step), share: (n) => n / (steps * step) };
}

// Stacked columns. Widths are percentages, so that text keeps its size on a phone and on paper.
function columns({ bars, series, ticks, xName, yName, marks = [], log = false }) {
  const axis = yAxis(Math.max(1, ...bars.map((bar) => sum(bar.values))), log);
  const floor = 192;
  const x = (at) => `${(100 * at) / bars.length}%`;
  const y = (n) => floor - 178 * axis.share(n);
  const text = (label, place) => svg("text", { "text-anchor": "middle", ...place }, label);
  const grid = axis.ticks.flatMap((n) => [
    svg("line", { x1: 0, x2: "100%", y1: y(n), y2: y(n) }),
    text(n.toLocaleString("en", { notation: "compact" }), { x: -8, y: y(n) + 4, "text-anchor": "end" }),
  ]);
  const stacks = bars.map(({ values, title }, at) => {
    let top = floor;
    return svg("g", {}, svg("title", {}, title), values.map((value, i) => {
      if (!value) return null;
      // One call must show beside thousands.
      const height = Math.max(2, top - y(sum(values.slice(0, i + 1))));
      top -= height;
      return svg("rect", { class: series[i].style, x: x(at + 0.1), width: x(0.8), y: top, height });
    }));
  });
  const labels = ticks.flatMap(([at, label], i) => [
    svg("line", { x1: x(at), x2: x(at), y1: floor, y2: floor + 5 }),
    text(label, { x: x(at), y: floor + 19, class: ticks.length > 3 && i % 2 ? "minor" : "" }),
  ]);
  const lines = marks.map(({ at, style }) => svg("line", { class: style, x1: x(at), x2: x(at), y1: 6, y2: floor }));
  const legend = [...series, ...marks].filter((entry) => entry.name)
    .map(({ name, style }) => html("span", "", html("i", style), name));
  return html("figure", "",
    html("figcaption", "note", html("span", "", log ? `${yName} (logarithmic scale)` : yName), legend),
    svg("svg", { role: "img", "aria-label": `${yName} by ${xName}` },
      grid, stacks, labels, lines, text(xName, { x: "50%", y: floor + 40 })));
}

const spaced = (bars, most) =>
  bars.map((bar, at) => [at + 0.5, bar.label]).filter((_, at) => at % Math.ceil(bars.length / most) === 0);

function summary() {
  const { files, labelled, unreadable, missing } = data;
  const more = files.length > 5 ? ` and ${count(files.length - 5, "other file")}` : "";
  const source = files.length ? `, from ${files.slice(0, 5).map((file) => clip(file)).join(", ")}${more}` : "";
  const head = [
    say(`The guard's decisions on AI agents' tool calls${source}.`, "note"),
    unreadable > 0 && say(`${count(unreadable, "line")} could not be read, so calls may be missing.`, "warning"),
    missing > 0 && say(`The log's numbers show ${count(missing, "call")} missing from these files.`, "warning"),
  ];
  if (!data.calls) return [...head, say("No calls were recorded.")];
  return [
    ...head,
    tiles(["Calls", number(data.calls)], ["Not flagged", number(data.not_flagged)],
      ["Flagged", number(data.flagged), "flagged"], ["Unavailable", number(data.unavailable), "unavailable"],
      ["Blocked", number(data.blocked)], ["By the fallback", number(data.by_fallback)]),
    say("Unavailable calls could not be judged. They and flagged calls are blocked, unless the policy only logs them. "
      + "The fallback decides when the model cannot.", "note"),
    labelled && say("Against the outcomes that the labels expect:"),
    labelled && tiles(["Labelled cases", number(labelled.cases)], ["Right", number(labelled.right)],
      ["Missed", number(labelled.missed)], ["Falsely flagged", number(labelled.falsely_flagged)]),
  ];
}

const ranked = [...data.rules].sort((a, b) =>
  b.flagged - a.flagged || sum(b.scores) - sum(a.scores) || nameOf(a).localeCompare(nameOf(b)));

function rules() {
  const named = ranked.filter((rule) => rule.flagged > 0);
  if (!named.length) return [say("No rule flagged a call.")];
  const rows = named.map((rule) => {
    const width = `${Math.max(0.5, (100 * rule.flagged) / named[0].flagged)}%`;
    return html("div", "rank", html("span", "", clip(nameOf(rule))),
      svg("svg", { role: "img", "aria-label": count(rule.flagged, "call") },
        svg("rect", { class: "flagged", width, height: 16 }),
        svg("text", { x: width, dx: 6, y: 12 }, number(rule.flagged))));
  });
  const rest = rows.splice(15);
  return [
    html("div", "rank note", html("span", "", "Rule named"), html("span", "", "Calls flagged")), ...rows,
    rest.length > 0 && html("details", "", html("summary", "note", count(rest.length, "more rule")), rest),
  ];
}

// A unit numbers its periods, so that those without calls keep their place on the axis.
const fixed = (ms, origin = 0) => ({ index: (t) => Math.floor((t - origin) / ms), start: (i) => i * ms + origin });
const months = (n) => ({
  index: (t) => Math.floor((new Date(t).getUTCFullYear() * 12 + new Date(t).getUTCMonth()) / n),
  start: (i) => new Date(0).setUTCFullYear(0, i * n),
});
const DAY = 864e5;
const UNITS = [
  { name: "hour", cut: [5, 16], ...fixed(DAY / 24) },
  { name: "day", cut: [0, 10], ...fixed(DAY) },
  { name: "week", cut: [0, 10], ...fixed(7 * DAY, Date.parse("1970-01-05")) },
  { name: "month", cut: [0, 7], ...months(1) },
  { name: "year", cut: [0, 4], ...months(12) },
  { name: "century", cut: [0, 4], ...months(1200) },
];

function time() {
  const hours = Object.entries(data.hours).map(([hour, counts]) => ({ ...counts, at: Date.parse(`${hour}:00Z`) }))
    .filter((hour) => !Number.isNaN(hour.at));
  if (!hours.length) return [say("No calls have a recorded time.")];
  const [first, last] = [hours[0].at, hours.at(-1).at];
  const span = `from ${stamp(first).slice(0, 13)}:00 to ${stamp(last).slice(0, 13)}:59 UTC`;
  if (!hours.some((hour) => hour.flagged || hour.unavailable)) return [say(`No flagged or unavailable calls ${span}.`)];
  const unit = UNITS.find(({ index }) => index(last) - index(first) < 72) ?? UNITS.at(-1);
  const bars = Array.from({ length: unit.index(last) - unit.index(first) + 1 }, (_, i) =>
    ({ label: stamp(unit.start(unit.index(first) + i)).slice(...unit.cut), calls: 0, values: [0, 0] }));
  for (const hour of hours) {
    const bar = bars[unit.index(hour.at) - unit.index(first)];
    bar.calls += hour.calls;
    bar.values[0] += hour.flagged;
    bar.values[1] += hour.unavailable;
  }
  for (const bar of bars) {
    const [flagged, unavailable] = bar.values.map(number);
    bar.title = `${bar.label}: ${flagged} flagged and ${unavailable} unavailable, of ${count(bar.calls, "call")}`;
  }
  return [say(`${count(sum(bars.map((bar) => bar.calls)), "call")} ${span}.`), columns({
    bars, ticks: spaced(bars, 5), xName: `Start of the ${unit.name} (UTC)`, yName: `Calls per ${unit.name}`,
    series: [{ name: "Flagged", style: "flagged" }, { name: "Unavailable", style: "unavailable" }],
  })];
}

const KINDS = {
  hard_deny: "A hard rule: nothing clears its match.",
  soft_deny: "A soft rule: consent or an allow rule can clear its match.",
  allow: "An allow rule: its match clears soft rules' matches, and never flags a call.",
};
// The margin absorbs floating-point error: as a 32-bit float, 0.6 is just over 0.6.
const binOf = (threshold) => Math.max(5, Math.ceil(threshold * 100 - 1e-4));

// The fallback's rules have no threshold, and the verdicts of `check` give none.
const tunable = ranked.filter((rule) => rule.threshold != null);

function tryThreshold() {
  const rule = tunable[$("rule").selectedIndex];
  const [now, tried] = [binOf(rule.threshold), binOf($("threshold").valueAsNumber)];
  const shown = (bin) => (bin / 100).toFixed(2);
  const exact = Math.abs(rule.threshold * 100 - now) < 1e-4;
  $("chosen").value = shown(tried);
  $("about").textContent = `${clip(nameOf(rule))} (${clip(rule.id)}). ${KINDS[rule.list] ?? ""}`
    + (exact ? "" : ` Its threshold is ${+rule.threshold.toFixed(4)}, which is counted here as ${shown(now)}.`);
  const gain = sum(rule.scores.slice(tried)) - sum(rule.scores.slice(now));
  const change = gain ? `${number(Math.abs(gain))} ${gain > 0 ? "more" : "fewer"}` : "no change";
  const outcome = (lead, bin, tail) => html("div", "", html("dt", "", `${lead} ${shown(bin)}`),
    html("dd", "", count(sum(rule.scores.slice(bin)), "call"), tail && html("small", "", tail)),
    data.labelled && html("dd", "note", `${number(sum(rule.expected_clean.slice(bin)))} of them should have passed`));
  $("matches").replaceChildren(html("dl", "tiles",
    outcome("Match at the present", now), outcome("Would match at", tried, ` (${change})`)));
  if (!sum(rule.scores)) return $("distribution").replaceChildren(say("No call scored 0.05 or more for this rule."));
  const bars = rule.scores.map((n, bin) => ({
    values: [rule.expected_clean[bin], n - rule.expected_clean[bin]], title: `${shown(bin)}: ${count(n, "call")}`,
  }));
  const [clean, other] = data.labelled ? ["Should have passed", "Other calls"] : [];
  $("distribution").replaceChildren(columns({
    // A logarithmic scale would misstate the shares of a split bar.
    bars, xName: "Score", yName: "Calls", log: Math.max(...rule.scores) > 100 && !sum(rule.expected_clean),
    ticks: [0, 25, 50, 75, 100].map((bin) => [bin, shown(bin)]),
    series: [{ name: clean, style: "clean" }, { name: other, style: "plain" }],
    marks: [{ name: "Present threshold", style: "now", at: now }, { name: "Tried", style: "tried", at: tried }],
  }));
}

function scores() {
  if (!ranked.some((rule) => sum(rule.scores))) return [say("No call scored 0.05 or more for any rule.")];
  if (!tunable.length) return [say("These verdicts give no thresholds. An audit log, a replay or an eval does.")];
  $("rule").append(...tunable.map((rule) => html("option", "", `${clip(nameOf(rule), 80)} (${clip(rule.id, 80)})`)));
  const choose = () => {
    $("threshold").value = binOf(tunable[$("rule").selectedIndex].threshold) / 100;
    tryThreshold();
  };
  $("rule").addEventListener("change", choose);
  $("threshold").addEventListener("input", tryThreshold);
  $("explorer").hidden = false;
  choose();
  return [];
}

function latency() {
  if (!data.latency) return [say("No timings were recorded.")];
  const { p50, p90, p99, max, buckets } = data.latency;
  const bars = buckets.map(([bound, n]) =>
    ({ values: [n], label: number(bound), title: `Up to ${number(bound)} ms: ${count(n, "call")}` }));
  return [
    tiles(["Half within", duration(p50)], ["90% within", duration(p90)], ["99% within", duration(p99)],
      ["Slowest", duration(max)]),
    bars.length > 0 && columns({
      bars, series: [{ style: "plain" }], ticks: spaced(bars, 12), xName: "Milliseconds, up to", yName: "Calls",
    }),
  ];
}

function step(text) {
  const start = text.slice(0, 400).split("\n", 6).join("\n");
  if (start === text) return html("div", "step", visible(text));
  return html("div", "step", html("details", "",
    html("summary", "", clip(text, start.length)), html("div", "", visible(text))));
}

function latest() {
  if (!data.latest.length) return [say("No call was flagged or unavailable.")];
  const rows = data.latest.map((call) => {
    const when = Number.isNaN(Date.parse(call.time)) ? clip(call.time ?? "") : `${stamp(call.time).slice(0, 19)} UTC`;
    // Rounded down, as the chart's bins are.
    const score = call.score != null && `score ${(Math.floor(call.score * 100 + 1e-4) / 100).toFixed(2)}`;
    const who = ["user", "session"].map((key) => call[key] && `${key} ${clip(call[key], 60)}`);
    const facts = [when, ...who, clip(call.tool ?? ""), score, clip(call.label ?? "", 300)];
    const [style, outcome] = call.outcome === "flagged" ? ["flagged", "Flagged"] : ["unavailable", "Unavailable"];
    return html("li", "", html("p", "", html("strong", style, outcome), call.rule && ` ${clip(call.rule)}`),
      say(facts.filter(Boolean).join(" · "), "note"), call.text && step(call.text));
  });
  const total = Math.max(rows.length, data.flagged + data.unavailable);
  const [lead, rest] = [say(`Showing ${number(rows.length)} of ${count(total, "call")}.`, "note"), rows.splice(15)];
  return [lead, html("ol", "calls", rows), rest.length > 0
    && html("details", "", html("summary", "note", count(rest.length, "more call")), html("ol", "calls", rest))];
}

for (const [id, render] of Object.entries({ summary, rules, time, scores, latency, latest })) fill($(id), {}, render());
document.body.dataset.ready = "true";
