// The server, and the wish to draw the page again.

import { t } from "./words.js";

export const get = (path, query = {}) => request(`${path}?${new URLSearchParams(query)}`);
export const post = (path, body = {}) => request(path, { method: "POST", body: JSON.stringify(body) });

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error(t("The server does not answer. Is `stretto serve` still running?"));
  });
  const value = await response.json();
  if (!response.ok) throw new Error(value.detail);
  return value;
}

export const runPath = (id, part = "") => `/runs/${encodeURIComponent(id)}${part && "/"}${part}`;
export const runLink = (id) => `#/run/${encodeURIComponent(id)}`;
export const redraw = () => dispatchEvent(new Event("redraw"));
export const reload = () => dispatchEvent(new Event("reload"));
