// A run's page. The server holds every correction: this script sends them, and shows the state that comes back.
// Frames are indices from 0 here and in the state, and count from 1 in a correction, as in result.json.

import { Cine } from "./cine.js";
import { Unreachable, byId, h, keepFresh, request, rgb, say, update } from "./dom.js";
import { Handles, RING, drawPicks, drawReview, nudge } from "./overlay.js";
import { drawPanel, drawSignature, isEditable } from "./panel.js";
import { Viewer } from "./viewer.js";

const TOOLS = {
  add: { hints: ["Click in healthy lumen before the narrowing", "Click in healthy lumen after it"] },
  mark: { hints: ["Click on the lesion"] },
  catheter: {
    hints: ["Click on a clear stretch of the catheter", "Click further along it"],
    more: () => ({ french: +byId("french").value }),
  },
  distance: {
    hints: ["Click one end of the known distance", "Click its other end"],
    more: () => ({ mm: +byId("distance").value }),
  },
};

const { run: address, frame: keyFrame } = byId("run").dataset;
const viewer = new Viewer();
const cine = new Cine(address, showFrame, showFailure);
const handles = new Handles(viewer, correct);

let state = null;
let frame = -1;
let selected = null;
let overlay = true;
let tool = null;
let picks = [];
let pointer = null;
let pending = 0;
let queue = Promise.resolve();

const selectedItem = () => state?.review?.items.find((item) => item.id === selected);

// Talking to the server

/** One request at a time, so that an older state never replaces a newer one. */
function inTurn(work) {
  const result = queue.then(work);
  queue = result.catch(() => {});
  return result;
}

async function fetchState() {
  const response = await request(`${address}/state?known=${state?.stamp ?? ""}`);
  if (response.status === 204) return;
  const wasWaiting = state?.status === "waiting";
  state = await response.json();
  if (wasWaiting && !cine.playing) toKeyFrame();
  drawAll();
}

/** Returns whether the server took it. `body` may be a function, for what is only known when its turn comes. */
async function send(path, body, fail = say) {
  say("");
  document.body.setAttribute("aria-busy", ++pending > 0);
  try {
    await inTurn(async () => {
      const content = JSON.stringify(typeof body === "function" ? body() : body);
      state = await (await request(`${address}/${path}`, { method: "POST", body: content })).json();
    });
    drawAll();
    return true;
  } catch (error) {
    fail(error instanceof Unreachable ? `${error.message} This may not have been saved.` : error.message);
    await inTurn(fetchState).catch(() => {});
    return false;
  } finally {
    document.body.setAttribute("aria-busy", --pending > 0);
    drawAll();
  }
}

function correct(correction) {
  return send("corrections", correction);
}

// Drawing

function showFrame(index, bitmap) {
  frame = index;
  viewer.show(bitmap);
  viewer.stage.dataset.frame = index + 1;
  drawControls();
  if (state && !cine.playing) drawPanel(state, selected, frame);
}

/** With no frame to show, the key image stands in. */
function showFailure(error) {
  if (viewer.bitmap || error instanceof Unreachable) return say(error.message);
  byId("hint").textContent = `The frames cannot be shown. ${error.message}`;
  if (keyFrame && !byId("still")) viewer.stage.prepend(h("img", { id: "still", src: `${address}/overlay.png`, alt: "The key image" }));
}

function drawControls() {
  const [review, ready] = [state?.review, isEditable(state) && viewer.bitmap];
  byId("frame").value = cine.index + 1;
  byId("position").value = `${frame + 1} / ${cine.count}`;
  byId("play").textContent = cine.playing ? "Pause" : "Play";
  for (const id of ["play", "back", "forward", "frame"]) byId(id).disabled = cine.count < 2;
  byId("overlay").ariaPressed = overlay;
  byId("key-frame").disabled = !review;
  byId("reread").disabled = !ready || frame === review.frame;
  for (const button of document.querySelectorAll("[data-tool]")) {
    Object.assign(button, { disabled: !ready, ariaPressed: button.dataset.tool === tool });
  }
  viewer.stage.classList.toggle("picking", tool !== null);
  if (viewer.bitmap) byId("hint").textContent = tool ? `${TOOLS[tool].hints[picks.length]}. Esc cancels.` : "";
}

function drawMarks() {
  const marks = state.review ? [{ frame: state.review.frame, colour: [160, 167, 178] }, ...state.review.items.toReversed()] : [];
  update(byId("marks"), marks.map(() => h("i")));
  marks.forEach(({ frame: own, colour }, index) => {
    Object.assign(byId("marks").children[index].style, { left: `${(100 * own) / (cine.count - 1 || 1)}%`, background: rgb(colour) });
  });
}

function drawAll() {
  if (state) {
    drawPanel(state, selected, frame);
    drawMarks();
  }
  drawControls();
  viewer.draw();
}

viewer.onDraw = (context) => {
  const [review, item] = [overlay && state?.review, selectedItem()];
  if (review) drawReview(context, viewer, review, frame, item);
  if (tool) drawPicks(context, viewer, picks, pointer);
  const titled = (owner, name) => (owner?.handles ?? []).map((each) => ({ ...each, title: `Move the ${each.name} of ${name}` }));
  const all = review && isEditable(state) && !tool && !cine.playing
    ? [...titled(item, `lesion ${review.items.indexOf(item) + 1}`), ...titled(review.scale, "the calibration")]
    : [];
  handles.show(all.filter((each) => each.frame === frame));
};

// What the reader does

function go(index) {
  picks = [];
  cine.go(index);
  drawControls();
}

function step(by) {
  go((cine.index + by + cine.count) % cine.count);
}

function playOrPause() {
  if (cine.playing || cine.count < 2) return go(cine.index);
  tool = null;
  cine.play();
}

function toggleOverlay() {
  overlay = !overlay;
  drawAll();
}

function select(id, closer = true) {
  selected = id;
  const item = selectedItem();
  if (item && viewer.bitmap) go(item.frame);
  if (closer) viewer.look(item ? Math.max(viewer.zoom, 2.4) : 1, item?.point);
  overlay = true;
  drawAll();
  if (item) byId(`item-${id}`).scrollIntoView({ block: "nearest" });
}

function chooseTool(name) {
  if (name && (!isEditable(state) || (name === "distance" && !byId("distance").reportValidity()))) return;
  [tool, pointer] = [tool === name ? null : name, viewer.centre];
  go(cine.index);
  drawAll();
  if (tool) viewer.stage.focus();
}

/** Selects whichever lesion a correction has added or changed, or else shows the new calibration. */
async function correctAndShow(correction) {
  const before = new Set(state.review.items.map((item) => JSON.stringify([item.id, item.frame, item.point, item.figure])));
  if (!(await correct(correction))) return;
  const item = state.review.items.find((each) => !before.has(JSON.stringify([each.id, each.frame, each.point, each.figure])));
  if (item) select(item.id, false);
  else if (correction.kind === "catheter" && !correction.points) showRuler();
}

function showRuler() {
  select(null);
  go(state.review.scale.lines[0]?.frame ?? frame);
}

function pick(point) {
  picks.push(viewer.inside(point));
  if (picks.length === TOOLS[tool].hints.length) {
    correctAndShow({ kind: tool, frame: frame + 1, points: picks, ...TOOLS[tool].more?.() });
    [tool, picks] = [null, []];
  }
  drawAll();
}

viewer.onClick = (point) => {
  if (tool) return pick(point);
  const near = (item) => Math.hypot(item.point[0] - point[0], item.point[1] - point[1]) * viewer.scale < RING;
  const item = overlay && state?.review?.items.find((each) => each.frame === frame && near(each));
  if (item) select(item.id);
};

viewer.onHover = (point) => {
  pointer = point;
  if (tool) viewer.draw();
};

function openSheet(id) {
  const file = (form) => `${address}/sheets/${encodeURIComponent(id)}.${form}?version=${state.version}`;
  const picture = byId("qca").querySelector("img");
  picture.removeAttribute("src");
  picture.src = byId("qca-png").href = file("png");
  byId("qca-csv").href = file("csv");
  byId("qca").showModal();
}

/** The signature is for the version that the dialog shows, whatever another tab does while it is open. */
function openSignature() {
  drawSignature(state);
  byId("sign").dataset.version = state.version;
  byId("sign").querySelector("input").value ||= sessionStorage.getItem("reader") ?? "";
  byId("sign-error").textContent = "";
  byId("sign").showModal();
}

byId("sign").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (pending) return;
  const [reader, dialog] = [event.target.reader.value, byId("sign")];
  const fail = (words) => (byId("sign-error").textContent = words);
  if (await send("signature", { reader, version: dialog.dataset.version }, fail)) {
    sessionStorage.setItem("reader", reader);
    return dialog.close();
  }
  drawSignature(state);
  dialog.dataset.version = state.version;
  // Or the second half of a double click would sign what the reader has not seen.
  event.submitter.disabled = true;
  setTimeout(() => (event.submitter.disabled = false), 1500);
});

const undo = () => state?.changes.length && send("undo", () => ({ version: state.version }));

const ACTIONS = {
  click: {
    select: (id) => select(id === selected ? null : id),
    sheet: openSheet,
    reject: async (lesion) => !pending && (await correct({ kind: "reject", lesion })) && select(null),
    remeasure: (lesion) => !pending && correctAndShow({ kind: "remeasure", lesion, frame: frame + 1 }),
    undo,
    discard: () => send("discard", { version: state.version }),
    sign: () => inTurn(openSignature),
    analyse: async () => !pending && (await send("analysis", {})) && toKeyFrame(),
  },
  change: { rename: (lesion, { value }) => correct({ kind: "rename", lesion, site: value }) },
  submit: { estimate: async (lesion, form) => (await correct({ kind: "estimate", lesion, percent: +form.percent.value })) && form.reset() },
};

for (const [type, actions] of Object.entries(ACTIONS)) {
  document.querySelector("aside").addEventListener(type, (event) => {
    if (type === "submit") event.preventDefault();
    const control = event.target.closest("[data-action]");
    actions[control?.dataset.action]?.(control.closest("[data-item]")?.dataset.item, control);
  });
}

const toKeyFrame = () => state?.review && go(state.review.frame);

const BUTTONS = {
  play: playOrPause,
  back: () => step(-1),
  forward: () => step(1),
  overlay: toggleOverlay,
  reset: () => viewer.reset(),
  "zoom-in": () => viewer.zoomBy(1.4),
  "zoom-out": () => viewer.zoomBy(1 / 1.4),
  "key-frame": toKeyFrame,
  "show-ruler": showRuler,
  reread: async () => {
    go(frame);
    if (!pending && (await correct({ kind: "key frame", frame: frame + 1 }))) select(null);
  },
  "find-catheter": () => !pending && correctAndShow({ kind: "catheter", ...TOOLS.catheter.more() }),
};
for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", action);
for (const button of document.querySelectorAll("[data-tool]")) button.addEventListener("click", () => chooseTool(button.dataset.tool));
for (const button of document.querySelectorAll("[data-close]")) button.addEventListener("click", () => button.closest("dialog").close());
byId("frame").addEventListener("input", ({ target }) => go(target.value - 1));
byId("pixel-size").addEventListener("submit", ({ target }) => correct({ kind: "pixel size", mm: +target.mm.value }));

const KEYS = {
  ArrowLeft: BUTTONS.back,
  ArrowRight: BUTTONS.forward,
  " ": playOrPause,
  o: toggleOverlay,
  k: toKeyFrame,
  m: () => chooseTool("add"),
  "+": BUTTONS["zoom-in"],
  "-": BUTTONS["zoom-out"],
  0: BUTTONS.reset,
  Escape: () => (tool ? chooseTool(null) : select(null)),
};

function actionFor(event) {
  const { key, target } = event;
  if (event.defaultPrevented || event.altKey || target.closest("dialog, select, input:not([type=range])")) return null;
  if (event.ctrlKey || event.metaKey) return key === "z" ? undo : null;
  if (tool && target === viewer.stage && key === "Enter") return () => pick(pointer);
  if (tool && target === viewer.stage && key.startsWith("Arrow")) return () => viewer.onHover(nudge(pointer, event));
  const own = target.matches("input") ? key.startsWith("Arrow") : key === " " && target.matches("button, summary");
  return own ? null : KEYS[key];
}

document.addEventListener("keydown", (event) => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});

// The start: the first frame is asked for before anything else.

async function loadCine() {
  const { frames, rate } = await (await request(`${address}/cine`)).json();
  Object.assign(cine, { count: frames, rate: rate ?? cine.rate });
  byId("frame").max = frames;
  if (!keyFrame) go(Math.floor(frames / 2));
  drawAll();
}

document.querySelector(".context [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
if (keyFrame) cine.go(keyFrame - 1);
loadCine().catch(showFailure);
keepFresh(() => inTurn(fetchState))();
