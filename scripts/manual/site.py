"""A hook of MkDocs. It brings into the site those files outside `docs/` to which the manual links."""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

_RELATIVE_LINK = re.compile(r"(?<=\]\()[^):#\s]+(?=[)#])")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    docs = Path(config.docs_dir)
    linked = {
        (page.parent / link).resolve()
        for page in docs.rglob("*.md")
        for link in _RELATIVE_LINK.findall(page.read_text())
    }
    for path in sorted(linked):
        if path.is_file() and not path.is_relative_to(docs):
            files.append(File.generated(config, _in_site(path, docs), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Rewrite the links that enter or leave `docs/`, since the site has no such folder."""
    docs, source = Path(config.docs_dir), Path(str(page.file.abs_src_path))

    def moved(link: re.Match[str]) -> str:
        target = _in_site((source.parent / link[0]).resolve(), docs)
        is_in_site = target in files.src_uris
        return os.path.relpath(target, Path(page.file.src_uri).parent) if is_in_site else link[0]

    return _RELATIVE_LINK.sub(moved, markdown)


def _in_site(path: Path, docs: Path) -> str:
    return os.path.relpath(path, docs).removeprefix("../")
