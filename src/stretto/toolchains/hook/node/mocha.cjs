// Reports and selects tests under Mocha, which takes only one reporter. This listens to its runner instead.
"use strict";
const channel = require("./channel.cjs");

function attach(Mocha) {
  const { loadFilesAsync, run } = Mocha.prototype;

  Mocha.prototype.loadFilesAsync = async function (...given) {
    if (process.env.STRETTO_IN_TESTS) return loadFilesAsync.apply(this, given);
    const files = this.files;
    const setUp = [this.options.file ?? []].flat().map(channel.inProject); // what `--file` loads for all tests
    const isNeeded = (file) => channel.selection.hasFile(file) || setUp.includes(channel.inProject(file));
    for (const file of channel.selection ? files.filter(isNeeded) : files) {
      this.files = [file];
      try {
        await loadFilesAsync.apply(this, given);
      } catch (error) {
        channel.start();
        channel.report(channel.inProject(file), "failed", error);
        channel.end(false);
        if (!channel.selection) throw error;
      }
    }
    this.files = files;
  };

  Mocha.prototype.run = function (...given) {
    if (process.env.STRETTO_IN_TESTS) return run.apply(this, given);
    channel.start();
    if (channel.selection) select(this.suite);
    const declared = [];
    this.suite.eachTest((test) => declared.push(test));
    const runner = run.apply(this, given);
    listen(runner, this.suite, declared);
    return runner;
  };
}

function nameOf(test) {
  return channel.nameOf(test.file ?? "", test.titlePath());
}

function select(suite) {
  suite.bail(false);
  suite.tests = suite.tests.filter((test) => channel.selection.has(nameOf(test)));
  suite.suites.forEach(select);
}

function listen(runner, root, declared) {
  const unheard = new Set(declared.map(nameOf));
  let whole = true;
  const report = (test, state, error) => {
    unheard.delete(nameOf(test));
    channel.report(nameOf(test), state, error);
  };
  runner.on("pass", (test) => report(test, "passed"));
  runner.on("pending", (test) => report(test, "skipped"));
  runner.on("fail", (test, error) => {
    whole &&= !root.bail();
    if (test.type === "test") {
      report(test, "failed", error);
    } else if (test.parent?.eachTest) {
      // A hook stands for the tests that it serves.
      test.parent.eachTest((inner) => report(inner, inner.isPending() ? "skipped" : "failed", error));
    } else {
      whole = false;
    }
  });
  runner.on("end", () => {
    if (whole) unheard.forEach((name) => channel.report(name, "skipped")); // as `.only` leaves them
    channel.end(whole);
  });
}

module.exports = { attach };
