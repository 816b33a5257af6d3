// The panel beside the picture, drawn from the run's state. Each control names its action in `data-action`.

import { byId, h, rgb, update } from "./dom.js";

const sentence = (words) => words[0].toUpperCase() + words.slice(1);
const list = (lines) => h("ul", { class: "lines" }, lines.map((line) => h("li", {}, line)));

export const siteName = (review, key) => Object.values(review.sites).flat().find(([own]) => own === key)?.[1] ?? key;
export const isEditable = (state) => Boolean(state?.review && state.status === "analyzed" && !state.locked && !state.problem);

function curve(pairs) {
  const most = 1.1 * Math.max(...pairs.flat());
  const line = (column, name) => {
    const points = pairs.map((pair, index) => `${(100 * index) / (pairs.length - 1)},${100 - (100 * pair[column]) / most}`);
    return h("polyline", { class: name, points: points.join(" ") });
  };
  const box = { viewBox: "0 0 100 100", preserveAspectRatio: "none", class: "curve", "aria-hidden": "true" };
  return h("svg", box, line(1, "reference"), line(0, "lumen"));
}

function controls(item, number, review, frame) {
  const control = (action, name) => ({ "data-action": action, "aria-label": `${name} lesion ${number}` });
  const option = ([key, name]) => h("option", { value: key, selected: key === item.site }, name);
  const groups = Object.entries(review.sites).map(([label, sites]) => h("optgroup", { label }, sites.map(option)));
  const percent = { name: "percent", type: "number", min: 1, max: 100, required: true, placeholder: "%" };
  return [
    h("label", { class: "line" }, "Segment", h("select", control("rename", "Segment of"), groups)),
    h("form", { class: "line", "data-action": "estimate" },
      h("label", {}, "By eye", h("input", { ...percent, "aria-label": `Percent by eye of lesion ${number}` })),
      h("button", { "aria-label": `Set the percent of lesion ${number}` }, "Set")),
    h("div", { class: "line" },
      item.curve.length > 0 &&
        h("button", { ...control("remeasure", "Measure on this frame:"), disabled: frame === item.frame }, "Measure on this frame"),
      h("span", { class: "grow" }),
      h("button", { ...control("reject", "Reject"), class: "danger" }, "Reject")),
  ];
}

function card(item, index, state, selected, frame) {
  const [number, open] = [index + 1, item.id === selected];
  const sheet = { class: "qca", "data-action": "sheet", "aria-label": `QCA sheet of lesion ${number}` };
  return h("li", { id: `item-${item.id}`, class: "item", "data-item": item.id },
    h("button", { class: "title", "data-action": "select", "aria-expanded": String(open) },
      h("span", { class: "badge" }, number), h("span", { class: "figure" }, item.figure),
      h("span", { class: "grow" }, siteName(state.review, item.site)), h("small", {}, item.id)),
    list(item.details),
    open && item.curve.length > 0 && h("button", sheet, curve(item.curve), h("span", {}, "QCA sheet")),
    open && isEditable(state) && h("div", { class: "controls" }, controls(item, number, state.review, frame)));
}

function findings(state, selected, frame) {
  const { review, status, reason } = state;
  const notes = [state.locked, state.problem].map((words) => words && h("p", { class: "note" }, words));
  if (review) {
    const cards = review.items.map((item, index) => card(item, index, state, selected, frame));
    return [h("h2", {}, review.heading), notes, h("ul", { id: "items" }, cards), list(review.notes)];
  }
  const forced = status === "skipped" && !state.locked;
  return [
    h("h2", {}, { analyzed: "Findings", waiting: "Waiting for analysis" }[status] ?? sentence(status)),
    reason && h("p", {}, `${sentence(reason)}.`),
    notes,
    list(state.statements),
    forced && h("button", { class: "primary", "data-action": "analyse" }, "Analyse anyway"),
  ];
}

function history({ changes, history: revisions, deliveries, status }) {
  const entry = (title, lines) => h("li", {}, title, list(lines));
  const signed = ({ revision, reader, time, changes: made }) =>
    entry(
      [h("b", {}, h("bdi", {}, reader)), h("small", {}, ` revision ${revision}, ${time.slice(0, 16).replace("T", " ")}`)],
      made.length ? made : ["Verified with no change."],
    );
  const entries = [changes.length > 0 && entry(h("b", { class: "busy" }, "Not signed yet"), changes), revisions.map(signed)];
  return [
    (status === "analyzed" || revisions.length > 0) &&
      h("section", { id: "revisions" }, h("h2", {}, "History"),
        h("ul", { class: "history" }, entries, h("li", { class: "dim" }, "The automatic result"))),
    deliveries.length > 0 && h("section", { id: "deliveries" }, h("h2", {}, "Deliveries"), list(deliveries)),
  ];
}

function signing(state) {
  const [count, [last]] = [state.changes.length, state.history];
  const stuck = state.problem || (count > 0 && !isEditable(state));
  if (stuck) return [h("button", { id: "discard", class: "danger", "data-action": "discard" }, "Discard the unsigned corrections")];
  if (state.status !== "analyzed" || state.locked) return [];
  const signed = last && count === 0;
  const words = signed ? ["Signed by ", h("bdi", {}, last.reader)] : count ? `${count} unsigned change${count > 1 ? "s" : ""}` : "Not signed";
  return [
    h("span", { id: "standing", class: `grow ${signed ? "good" : count ? "busy" : "dim"}` }, words),
    h("button", { id: "undo", "data-action": "undo", disabled: count === 0, title: "Ctrl+Z" }, "Undo"),
    h("button", { id: "sign-run", class: signed ? "" : "primary", "data-action": "sign" }, "Sign…"),
  ];
}

export function drawPanel(state, selected, frame) {
  update(byId("findings"), findings(state, selected, frame));
  update(byId("history"), history(state));
  update(byId("signing"), signing(state));
  for (const item of state.review?.items ?? []) byId(`item-${item.id}`).style.setProperty("--own", rgb(item.colour));
  byId("calibration").hidden = !state.review;
  byId("calibrate").hidden = !isEditable(state);
  byId("show-ruler").hidden = !state.review?.scale.lines.length;
  byId("scale").textContent = state.review?.scale.words ?? "";
}

/** What the reader is about to sign. */
export function drawSignature({ review, statements, changes }) {
  const found = review ? [...review.items.map((item) => `${item.figure}, ${siteName(review, item.site)}`), ...review.notes] : statements;
  update(byId("to-sign"), [h("h3", {}, "Findings"), list(found), h("h3", {}, "Changes"), list(changes.length ? changes : ["None."])]);
}
