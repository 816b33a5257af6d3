// The picture: zoom, pan and window. Points are [x, y] in a frame's pixels, with [0, 0] at the first pixel's centre.

import { byId } from "./dom.js";

const MOST_ZOOM = 12;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Viewer {
  stage = byId("stage");
  bitmap = null;
  zoom = 1;
  centre = null;
  /** Called with a 2D context, in the page's pixels, whenever the view has been drawn. */
  onDraw = () => {};
  /** Called with the point of a click that was no drag, and of the pointer as it moves. */
  onClick = () => {};
  onHover = () => {};

  constructor() {
    new ResizeObserver(() => this.draw()).observe(this.stage);
    const zoomByWheel = (event) => {
      event.preventDefault();
      if (this.bitmap) this.zoomBy(event.deltaY < 0 ? 1.15 : 1 / 1.15, this.pointOf(event));
    };
    this.stage.addEventListener("wheel", zoomByWheel, { passive: false });
    this.stage.addEventListener("contextmenu", (event) => event.preventDefault());
    this.stage.addEventListener("pointerdown", (event) => this.#drag(event));
    this.stage.addEventListener("pointermove", (event) => this.bitmap && this.onHover(this.pointOf(event)));
    for (const id of ["brightness", "contrast"]) byId(id).addEventListener("input", () => this.#window());
  }

  /** The page's pixels for each pixel of the frame. */
  get scale() {
    const { clientWidth, clientHeight } = this.stage;
    return this.zoom * Math.min(clientWidth / this.bitmap.width, clientHeight / this.bitmap.height);
  }

  toStage([x, y], scale = this.scale, { clientWidth, clientHeight } = this.stage) {
    return [(x - this.centre[0]) * scale + clientWidth / 2, (y - this.centre[1]) * scale + clientHeight / 2];
  }

  pointOf({ clientX, clientY }) {
    const box = this.stage.getBoundingClientRect();
    const offsets = [clientX - box.left - box.width / 2, clientY - box.top - box.height / 2];
    return offsets.map((offset, axis) => this.centre[axis] + offset / this.scale);
  }

  /** The nearest point of the frame, to a tenth of a pixel. */
  inside([x, y]) {
    const { width, height } = this.bitmap;
    return [clamp(x, 0, width - 1), clamp(y, 0, height - 1)].map((value) => Math.round(10 * value) / 10);
  }

  show(bitmap) {
    this.bitmap?.close();
    this.bitmap = bitmap;
    this.centre ??= [bitmap.width / 2 - 0.5, bitmap.height / 2 - 0.5];
    this.draw();
  }

  /** With no `centre`, the middle of the frame. The frame's edges stay outside the view where they can. */
  look(zoom, centre) {
    if (!this.bitmap) return;
    this.zoom = clamp(zoom, 1, MOST_ZOOM);
    const room = [this.stage.clientWidth, this.stage.clientHeight];
    this.centre = [this.bitmap.width, this.bitmap.height].map((size, axis) => {
      const half = Math.min(room[axis] / this.scale, size) / 2;
      return clamp(centre?.[axis] ?? size / 2, half - 0.5, size - half - 0.5);
    });
    this.draw();
  }

  zoomBy(factor, about = this.centre) {
    const zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    this.look(zoom, about?.map((value, axis) => value + ((this.centre[axis] - value) * this.zoom) / zoom));
  }

  reset() {
    byId("brightness").value = byId("contrast").value = 1;
    this.#window();
    this.look(1);
  }

  #window() {
    byId("picture").style.filter = `brightness(${byId("brightness").value}) contrast(${byId("contrast").value})`;
  }

  /** The left button pans, and any other sets the window. */
  #drag(down) {
    if (!this.bitmap || down.target.closest("button")) return;
    const [centre, brightness, contrast] = [this.centre, +byId("brightness").value, +byId("contrast").value];
    const ended = new AbortController();
    const listen = (type, handler) => this.stage.addEventListener(type, handler, { signal: ended.signal });
    let moved = false;
    this.stage.setPointerCapture(down.pointerId);
    listen("pointermove", (event) => {
      const [dx, dy] = [event.clientX - down.clientX, event.clientY - down.clientY];
      moved ||= Math.hypot(dx, dy) > 5;
      if (moved && down.button === 0) this.look(this.zoom, [centre[0] - dx / this.scale, centre[1] - dy / this.scale]);
      if (moved && down.button !== 0) {
        byId("brightness").value = brightness - dy / 400;
        byId("contrast").value = contrast + dx / 150;
        this.#window();
      }
    });
    listen("pointerup", (event) => !moved && down.button === 0 && this.onClick(this.pointOf(event)));
    listen("lostpointercapture", () => ended.abort());
  }

  draw() {
    if (!this.bitmap) return;
    const [picture, drawing] = ["picture", "drawing"].map((id) => {
      const canvas = byId(id);
      const size = [this.stage.clientWidth, this.stage.clientHeight].map((n) => Math.round(n * devicePixelRatio));
      if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
      const context = canvas.getContext("2d");
      context.reset();
      context.scale(devicePixelRatio, devicePixelRatio);
      return context;
    });
    const { bitmap, scale } = this;
    picture.imageSmoothingQuality = "high";
    picture.drawImage(bitmap, ...this.toStage([-0.5, -0.5]), bitmap.width * scale, bitmap.height * scale);
    this.onDraw(drawing);
  }
}
