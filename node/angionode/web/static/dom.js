// Building and updating the page. Text only ever becomes text nodes, never markup.

/** An element. Attributes that are false or null, and children that are false or null, are left out. */
export function h(tag, attributes = {}, ...children) {
  const svg = ["svg", "polyline"].includes(tag);
  const element = svg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

export const byId = (id) => document.getElementById(id);
export const rgb = (colour) => `rgb(${colour})`;

function updateElement(old, fresh) {
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !["open", "style"].includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const chosen = fresh.value;
  update(old, [...fresh.childNodes]);
  if (old instanceof HTMLSelectElement) old.value = chosen;
}

/** Give `parent` these children. Elements that are there already stay, and with them the focus and the scroll. */
export function update(parent, children) {
  const alike = (old, fresh) => old.nodeName === fresh.nodeName && old.id === fresh.id;
  const unused = [...parent.childNodes];
  const wanted = children.flat(Infinity).filter(Boolean).map((fresh) => {
    const place = unused.findIndex((old) => alike(old, fresh));
    if (place < 0) return fresh;
    const [old] = unused.splice(place, 1);
    if (old instanceof Element) updateElement(old, fresh);
    else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old;
  });
  unused.forEach((node) => node.remove());
  // Moving an element would take its focus away, so all others are placed round the one that has it.
  const fixed = wanted.findIndex((node) => node.contains(document.activeElement));
  let next = null;
  for (let place = wanted.length - 1; place >= 0; next = wanted[place--]) {
    const node = wanted[place];
    if (place !== fixed && (node.parentNode !== parent || node.nextSibling !== next)) parent.insertBefore(node, next);
  }
}

let timer;

/** Say something at the foot of the page: for some seconds, or with `lasting` until the next call. */
export function say(words, lasting = false) {
  clearTimeout(timer);
  byId("message").textContent = words;
  if (!lasting) timer = setTimeout(() => say("", true), 7000);
}

export class Unreachable extends Error {}

/** The response, if it is no error. Otherwise this throws the server's own words. */
export async function request(address, { accept = "application/json", ...options } = {}) {
  let response;
  try {
    response = await fetch(address, { ...options, headers: { Accept: accept } });
  } catch {
    throw new Unreachable("The server does not answer.");
  }
  if (response.ok || response.type === "opaqueredirect") return response;
  const fallback = { detail: `The server answers with the status ${response.status}.` };
  throw new Error((await response.json().catch(() => fallback)).detail);
}

/** Call `refresh` every few seconds while the page shows, and say so for as long as it fails. */
export function keepFresh(refresh, seconds = 3) {
  let failing = false;
  let updated = new Date();
  async function once() {
    if (document.hidden) return;
    try {
      await refresh();
      if (failing) say("");
      [failing, updated] = [false, new Date()];
    } catch (error) {
      failing = true;
      say(`${error.message} This page is from ${updated.toLocaleTimeString()}.`, true);
    }
  }
  const again = () => setTimeout(() => once().then(again), 1000 * seconds);
  again();
  document.addEventListener("visibilitychange", once);
  return once;
}
