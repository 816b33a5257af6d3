// What lies over the picture: the plugin's lines and labels, each lesion's ring, and the handles that can be dragged.

import { byId, h, rgb, update } from "./dom.js";

export const RING = 30;
const FONT = "600 13px system-ui, sans-serif";
const NUDGES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const nudge = (point, { key, shiftKey }) => NUDGES[key]?.map((by, axis) => point[axis] + by * (shiftKey ? 10 : 2));

function stroke(context, points, colour, { dashed = false, width = 1.3 } = {}) {
  context.beginPath();
  points.forEach((point) => context.lineTo(...point));
  context.setLineDash(dashed ? [5, 4] : []);
  Object.assign(context, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
  context.stroke();
}

/** Puts a label beside `point`, over none of the boxes `taken` and few of the points `walls`, and adds its box. */
function label(context, text, point, colour, { clear, filled, taken, walls }) {
  const [width, height] = [context.measureText(text).width + 12, 21];
  const room = [byId("stage").clientWidth, byId("stage").clientHeight];
  const overlaps = ([x, y]) => taken.some(([u, v, w, h]) => x < u + w && u < x + width && y < v + h && v < y + height);
  const fits = ([x, y]) => x >= 0 && y >= 0 && x + width <= room[0] && y + height <= room[1];
  const covered = ([x, y]) => walls.filter(([u, v]) => u > x - 4 && u < x + width + 4 && v > y - 4 && v < y + height + 4).length;
  const ways = [[1, -0.6], [-1, 0.6], [1, 0.6], [-1, -0.6], [1, 0], [-1, 0], [0, -1.2], [0, 1.2]];
  const [corner] = ways
    .map(([dx, dy]) => [point[0] + dx * clear + ((dx - 1) * width) / 2, point[1] + dy * (clear + 10) - height / 2])
    .filter((each) => fits(each) && !overlaps(each))
    .sort((one, other) => covered(one) - covered(other));
  if (!corner) return;
  taken.push([...corner, width, height]);
  const end = [width, height].map((size, axis) => Math.min(Math.max(point[axis], corner[axis]), corner[axis] + size));
  if (!filled) stroke(context, [point, end], colour, { width: 1 });
  context.fillStyle = filled ? colour : "rgb(10 12 15 / 80%)";
  context.beginPath();
  context.roundRect(...corner, width, height, 4);
  context.fill();
  context.fillStyle = filled ? "#000" : colour;
  context.fillText(text, corner[0] + 6, corner[1] + 15);
}

/** Draws a review on one frame. While a lesion is `selected`, its own lines take the place of the arteries'. */
export function drawReview(context, viewer, review, frame, selected) {
  const { scale, stage: { clientWidth, clientHeight } } = viewer;
  const place = (point) => viewer.toStage(point, scale, { clientWidth, clientHeight });
  const here = (things) => things.filter((each) => each.frame === frame);
  const rings = here(review.items).filter((item) => item !== selected);
  const lines = here([...(selected ?? review).lines, ...review.scale.lines]).map((line) => [line.points.map(place), line]);
  const walls = lines.flatMap(([points]) => points);
  for (const [points, { dashed }] of lines) stroke(context, points, "rgb(0 0 0 / 22%)", { dashed, width: 3 });
  for (const [points, line] of lines) stroke(context, points, rgb(line.colour), line);
  const taken = rings.map((item) => [...place(item.point).map((value) => value - RING), 2 * RING, 2 * RING]);
  context.font = FONT;
  for (const item of here(review.items).filter((each) => each !== selected || !each.lines.length)) {
    // Inside a ring the lines go, so that the narrowing shows as it was recorded.
    context.beginPath();
    context.arc(...place(item.point), RING, 0, 2 * Math.PI);
    context.globalCompositeOperation = "destination-out";
    context.fillStyle = "#000";
    if (!selected) context.fill();
    context.globalCompositeOperation = "source-over";
    context.setLineDash([]);
    Object.assign(context, { strokeStyle: rgb(item.colour), lineWidth: 2 });
    context.stroke();
  }
  for (const item of here(review.items)) {
    const text = `${review.items.indexOf(item) + 1} · ${item.figure}`;
    const clear = item === selected && item.lines.length ? 2.4 * RING : RING;
    label(context, text, place(item.point), rgb(item.colour), { clear, filled: true, taken, walls });
  }
  for (const each of selected ? [] : here(review.labels)) {
    label(context, each.text, place(each.point), rgb(each.colour), { clear: 26, taken, walls });
  }
}

/** The points that have been clicked for a tool, and a cross at the pointer. */
export function drawPicks(context, viewer, points, pointer) {
  const places = [...points, ...(pointer ? [pointer] : [])].map((point) => viewer.toStage(point));
  stroke(context, places, "#fff", { dashed: true });
  for (const [x, y] of places) {
    stroke(context, [[x - 7, y], [x + 7, y]], "#fff");
    stroke(context, [[x, y - 7], [x, y + 7]], "#fff");
  }
}

/** Buttons over the picture, which the pointer drags and the arrow keys move. */
export class Handles {
  #shown = new Map();
  #moving = null;
  #resting;

  /** `onMove` gets the handle's correction, with its new place. */
  constructor(viewer, onMove) {
    Object.assign(this, { viewer, onMove });
    const layer = byId("handles");
    layer.addEventListener("pointerdown", (event) => event.target.setPointerCapture(event.pointerId));
    layer.addEventListener("pointermove", (event) => {
      if (event.target.hasPointerCapture(event.pointerId)) this.#move(event.target.id, viewer.pointOf(event));
    });
    layer.addEventListener("pointerup", () => this.#drop());
    layer.addEventListener("keydown", (event) => {
      const point = nudge(this.#pointOf(event.target.id), event);
      if (!point) return;
      event.preventDefault();
      this.#move(event.target.id, point);
      this.#resting = setTimeout(() => this.#drop(), 500);
    });
  }

  #pointOf(id) {
    return this.#moving?.id === id ? this.#moving.point : this.#shown.get(id).point;
  }

  #move(id, point) {
    clearTimeout(this.#resting);
    this.#moving = { id, point: this.viewer.inside(point), correction: this.#shown.get(id).correction };
    this.#place();
  }

  async #drop() {
    const moved = this.#moving;
    if (!moved || moved.dropped) return;
    moved.dropped = true;
    await this.onMove({ ...moved.correction, to: moved.point });
    if (this.#moving === moved) this.#moving = null;
    this.#place();
  }

  #place() {
    for (const button of byId("handles").children) {
      const [x, y] = this.viewer.toStage(this.#pointOf(button.id));
      button.style.translate = `${x}px ${y}px`;
    }
  }

  /** Each of `handles` also has the `title` that names it in full. */
  show(handles) {
    this.#shown = new Map(handles.map((handle) => [`handle-${handle.shape}-${handle.name.replaceAll(" ", "-")}`, handle]));
    const button = ([id, { shape, title }]) => h("button", { id, class: `handle ${shape}`, title, "aria-label": title });
    update(byId("handles"), [...this.#shown].map(button));
    this.#place();
  }
}
