// Every Node of a check loads this first, through NODE_OPTIONS. An old one, which cannot read the hooks, is left alone.
"use strict";

if (parseInt(process.versions.node) >= 16) require("./runners.cjs");
