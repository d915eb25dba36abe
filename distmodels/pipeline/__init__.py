"""One plan from corpus to published version, run directly or as Prefect tasks."""
