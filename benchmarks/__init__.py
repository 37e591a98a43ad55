"""trainmark's own speed, against its targets. docs/performance.md has the figures."""
