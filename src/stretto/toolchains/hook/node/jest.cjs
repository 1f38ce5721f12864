// A reporter for Jest, and what adds it to the project's own once Jest has read its configuration.
"use strict";
const channel = require("./channel.cjs");

const STATES = { passed: "passed", failed: "failed" };

class Reporter {
  constructor(globalConfig) {
    this.bail = globalConfig.bail;
  }

  onRunStart() {
    channel.start();
  }

  onRunComplete(_contexts, results) {
    const files = results.testResults.map((file) => file.testFilePath);
    const repeated = new Set(files.sort().filter((file, index) => file === files[index + 1]));
    for (const file of results.testResults) {
      const project = repeated.has(file.testFilePath) && file.displayName ? `[${file.displayName.name}]` : "";
      for (const test of file.testResults) {
        const name = channel.nameOf(file.testFilePath, [...test.ancestorTitles, test.title]) + project;
        channel.report(name, STATES[test.status] ?? "skipped", test.failureMessages[0]);
      }
      if (file.testExecError) channel.report(channel.inProject(file.testFilePath), "failed", file.testExecError);
    }
    const bailed = this.bail > 0 && results.numFailedTests >= this.bail;
    channel.end(!bailed && !results.wasInterrupted);
  }

  getLastError() {}

  static attach(jestConfig) {
    const readConfigs = jestConfig.readConfigs;
    jestConfig.readConfigs = async (...given) => {
      const read = await readConfigs(...given);
      const reporters = [...(read.globalConfig.reporters ?? [["default", {}]]), [__filename, {}]];
      const globalConfig = { ...read.globalConfig, reporters };
      if (channel.selection) {
        globalConfig.testSequencer = require.resolve("./jest_sequencer.cjs");
        globalConfig.testNamePattern ||= channel.selection.pattern() ?? undefined;
        globalConfig.passWithNoTests = true;
        globalConfig.collectCoverage = false;
        globalConfig.bail = 0;
      }
      return { ...read, globalConfig: Object.freeze(globalConfig) };
    };
  }
}

module.exports = Reporter;
