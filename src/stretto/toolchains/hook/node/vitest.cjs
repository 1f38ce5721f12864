// Reports and selects tests under Vitest. A reporter on its command line would replace the project's own, so this
// wraps the method that runs the files.
"use strict";
const Module = require("node:module");
const { pathToFileURL } = require("node:url");
const channel = require("./channel.cjs");
const { withHandOver } = require("./vitest_loader.cjs");

const STATES = { pass: "passed", fail: "failed" };

function attach() {
  globalThis[Symbol.for("stretto.vitest")] = wrap;
  if (parseInt(process.versions.node) >= 24) {
    Module.registerHooks({ load: (url, context, next) => withHandOver(url, next(url, context)) });
  } else {
    Module.register?.(pathToFileURL(require.resolve("./vitest_loader.cjs")));
  }
}

function wrap(Vitest) {
  const runFiles = Vitest.prototype.runFiles;
  Vitest.prototype.runFiles = async function (specifications, ...rest) {
    if (channel.selection) {
      // Before version 3, each is a pair of a project and a file.
      specifications = specifications.filter((each) => channel.selection.hasFile(each.moduleId ?? each[1]));
      configureSelection(this);
    }
    channel.start();
    let ended = false;
    try {
      const result = await runFiles.call(this, specifications, ...rest);
      ended = true;
      return result;
    } finally {
      reportFiles(this.state.getFiles());
      const bailed = this.config.bail > 0 && channel.hasFailed();
      channel.end(ended && !bailed && this.state.getUnhandledErrors().length === 0);
    }
  };
}

function configureSelection(vitest) {
  const pattern = channel.selection.pattern();
  for (const config of [vitest.config, ...vitest.projects.map((project) => project.config)]) {
    config.bail = 0;
    config.passWithNoTests = true;
    if (pattern) config.testNamePattern ??= new RegExp(pattern);
  }
}

function reportFiles(files) {
  const paths = files.map((file) => file.filepath).sort();
  const repeated = new Set(paths.filter((path, index) => path === paths[index + 1]));
  for (const file of files) {
    const project = repeated.has(file.filepath) && file.projectName ? `[${file.projectName}]` : "";
    reportSuite(file, [], file.filepath, project);
  }
}

function reportSuite(suite, above, file, project) {
  // It did not load, or a hook such as `beforeAll` failed. Vitest then skips its tests.
  const error = suite.result?.errors?.[0];
  if (error) channel.report(channel.inProject(file), "failed", error);
  for (const task of suite.tasks) {
    const titles = [...above, task.name];
    if (task.tasks) {
      reportSuite(task, titles, file, project);
    } else {
      const state = STATES[task.result?.state] ?? "skipped";
      channel.report(channel.nameOf(file, titles) + project, state, task.result?.errors?.[0]);
    }
  }
}

module.exports = { attach };
