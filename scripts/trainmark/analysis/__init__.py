"""numbers -> tables, intervals, verdicts."""
