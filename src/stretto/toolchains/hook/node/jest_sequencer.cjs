// Jest runs the files that its sequencer gives back, so this one leaves out those that are not selected.
"use strict";
const { selection } = require("./channel.cjs");

module.exports = class Sequencer {
  sort(tests) {
    return tests.filter((test) => selection.hasFile(test.path));
  }

  shard(tests) {
    return tests;
  }

  allFailedTests(tests) {
    return tests;
  }

  cacheResults() {}
};
