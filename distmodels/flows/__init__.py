"""Training and applying as Prefect flows. Nothing outside this package imports Prefect."""

import os

# Prefect reports usage to its makers unless told otherwise, and it reads these on import.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
