// A run's frames. They play from JPEG, and the one that stands still is shown from PNG, with no loss.

import { request } from "./dom.js";

const AHEAD = 12;
const KEPT = 400;

export class Cine {
  index = 0;
  count = 1;
  rate = 15;
  playing = false;
  #files = new Map();
  #asked = 0;
  #loading = false;

  /** `show` gets each frame's index from 0 and its bitmap, and `fail` an error. */
  constructor(address, show, fail) {
    Object.assign(this, { address, show, fail });
  }

  #file(index, form) {
    const name = `${index + 1}.${form}`;
    if (!this.#files.has(name)) {
      const file = request(`${this.address}/frames/${name}`).then((response) => response.blob());
      file.catch(() => this.#files.delete(name));
      this.#files.set(name, file);
      if (this.#files.size > KEPT) this.#files.delete(this.#files.keys().next().value);
    }
    return this.#files.get(name);
  }

  async #display(index, form) {
    const bitmap = await createImageBitmap(await this.#file(index, form));
    this.show(index, bitmap);
  }

  /** Stop, and go to a frame. One frame loads at a time, so a quick drag passes over those between. */
  async go(index) {
    this.playing = false;
    this.index = index;
    this.#asked++;
    if (this.#loading) return;
    this.#loading = true;
    try {
      for (let done = -1; done !== this.#asked && !this.playing; ) {
        done = this.#asked;
        await this.#display(this.index, "png");
      }
    } catch (error) {
      this.fail(error);
    }
    this.#loading = false;
  }

  async play() {
    const turn = ++this.#asked;
    this.playing = true;
    try {
      for (let due = performance.now(); turn === this.#asked; ) {
        const next = (this.index + 1) % this.count;
        const bitmap = await createImageBitmap(await this.#file(next, "jpg"));
        // Two at a time, so that a correction never waits behind a queue of frames.
        for (let ahead = 1; ahead <= AHEAD; ahead++) {
          const index = (next + ahead) % this.count;
          if (this.#files.has(`${index + 1}.jpg`)) continue;
          [index, (index + 1) % this.count].forEach((each) => this.#file(each, "jpg"));
          break;
        }
        due = Math.max(due + 1000 / this.rate, performance.now());
        await new Promise((wake) => setTimeout(() => requestAnimationFrame(wake), due - performance.now()));
        if (turn !== this.#asked) break;
        this.show((this.index = next), bitmap);
      }
    } catch (error) {
      this.playing = false;
      this.fail(error);
    }
  }
}
