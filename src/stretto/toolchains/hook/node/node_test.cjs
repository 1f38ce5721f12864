// Reports and selects tests in the process that `node --test` starts for each file. A reporter in NODE_OPTIONS would
// clash with the project's own, so this wraps the methods of Node's class of tests.
"use strict";
const { createHook } = require("node:async_hooks");
const { readFileSync, statSync } = require("node:fs");
const channel = require("./channel.cjs");

function attach(file) {
  if (channel.selection && !channel.selection.hasFile(file)) process.exit(0);
  const isFile = statSync(file, { throwIfNoEntry: false })?.isFile();
  const isPlainScript = isFile && !readFileSync(file, "utf8").includes("node:test");
  let hasTests = false;
  // The class is not exported, but each test is an asynchronous resource.
  const hook = createHook({
    init(_id, type, _trigger, resource) {
      if (type !== "Test" || hasTests) return;
      hasTests = true;
      hook.disable();
      wrap(Object.getPrototypeOf(resource), file);
    },
  }).enable();
  channel.start();
  channel.atExit((code) => {
    if (code && !channel.hasFailed()) channel.report(channel.inProject(file), "failed");
    if (!code && !hasTests && isPlainScript) channel.report(channel.inProject(file), "passed");
    channel.end(true, false);
  });
}

function wrap(prototype, file) {
  const { report, run } = prototype;
  const nameOf = (test) => channel.nameOf(file, titlesOf(test));
  const isLeftOut = (test) => channel.selection && !channel.selection.has(nameOf(test));

  prototype.run = function (...given) {
    if (this.parent && this.constructor.name === "Test" && isLeftOut(this)) {
      this.fn = () => {};
      this.skip();
    }
    return run.apply(this, given);
  };

  prototype.report = function (...given) {
    const result = report.apply(this, given);
    if (!this.parent || isLeftOut(this)) return result;
    // A test does not fail with those within it, or excusing one of them would not be enough.
    const hasFailed = !this.passed && this.error?.failureType !== "subtestsFailed";
    if (this.isTodo || (this.skipped && !hasFailed)) {
      channel.report(nameOf(this), "skipped");
    } else if (this.constructor.name === "Test") {
      channel.report(nameOf(this), hasFailed ? "failed" : "passed", hasFailed ? this.error?.cause : "");
    } else if (hasFailed) {
      channel.report(channel.inProject(file), "failed", this.error?.cause);
    }
    return result;
  };
}

function titlesOf(test) {
  return test.parent ? [...titlesOf(test.parent), test.name] : [];
}

module.exports = { attach };
