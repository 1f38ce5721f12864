"""Made-up secrets."""

KEY = "sk-proj-" + "A1b2" * 12

OTHER_KEY = "ghp_" + "C3d4" * 9

PASSWORD = "made-up-hunter2-xyz"
