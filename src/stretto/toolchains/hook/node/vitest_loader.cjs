// A module hook that has Vitest hand over its main class, which it does not export.
"use strict";

function withHandOver(url, loaded) {
  if (loaded.format !== "module" || !url.includes("/vitest/dist/")) return loaded;
  const source = Buffer.from(loaded.source).toString();
  if (!/^(class Vitest |var Vitest = class )/m.test(source)) return loaded;
  return { ...loaded, source: `${source}\n;globalThis[Symbol.for("stretto.vitest")]?.(Vitest);\n` };
}

exports.withHandOver = withHandOver;
exports.load = async (url, context, next) => withHandOver(url, await next(url, context));
