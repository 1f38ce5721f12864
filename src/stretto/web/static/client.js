// The server, and the wish to draw the page again.

export async function get(path, query = {}) {
  return read(await fetch(`${path}?${new URLSearchParams(query)}`));
}

export async function post(path, body = {}) {
  return read(await fetch(path, { method: "POST", body: JSON.stringify(body) }));
}

async function read(response) {
  const value = await response.json();
  if (!response.ok) throw new Error(value.detail);
  return value;
}

export const runPath = (id, part = "") => `/runs/${encodeURIComponent(id)}${part && "/"}${part}`;
export const runLink = (id) => `#/run/${encodeURIComponent(id)}`;
export const redraw = () => dispatchEvent(new Event("redraw"));
export const reload = () => dispatchEvent(new Event("reload"));
