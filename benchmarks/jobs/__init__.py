"""A module a job, each with `run(bench)`."""
