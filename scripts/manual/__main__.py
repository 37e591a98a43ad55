"""Rewrites the generated files under docs/: `python -m manual`."""

from manual.pages import DOCS, generated_files

for name, text in generated_files().items():
    (DOCS / name).write_text(text, encoding="utf-8")
