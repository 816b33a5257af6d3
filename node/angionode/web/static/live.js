// Keeps a page that the server has drawn up to date, and sends its forms without leaving it.

import { byId, keepFresh, request, say, update } from "./dom.js";

let latest = 0;

const refresh = keepFresh(async () => {
  const number = ++latest;
  const options = { accept: "text/html, application/json", signal: AbortSignal.timeout(15000) };
  const fresh = new DOMParser().parseFromString(await (await request(location.href, options)).text(), "text/html");
  if (number !== latest) return;
  for (const id of ["top", "alarms", "live"]) update(byId(id), [...fresh.getElementById(id).childNodes]);
});

function search(form) {
  const filled = [...new FormData(form)].filter(([, value]) => value);
  history.replaceState(null, "", `?${new URLSearchParams(filled)}`);
  refresh();
}

let typing;
document.querySelector("[data-search]")?.addEventListener("input", ({ currentTarget }) => {
  clearTimeout(typing);
  typing = setTimeout(search, 200, currentTarget);
});

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.method !== "post") return search(form);
  const around = form.closest("section");
  try {
    await request(form.action, { method: "POST", redirect: "manual" });
    await refresh();
    setTimeout(refresh, 800);
  } catch (error) {
    say(error.message);
  }
  if (!form.isConnected) around.querySelector("a, button")?.focus({ preventScroll: true });
});
