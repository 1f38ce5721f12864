"""What the fork server adds for the tests of PostgreSQL and of workers."""

from importlib import import_module

from support.forking.warm import import_packages

import_packages("app.placement", "store.postgres")
import_module("stretto.cluster.worker")
