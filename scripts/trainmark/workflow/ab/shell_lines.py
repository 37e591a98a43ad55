"""The earlier names of what provenance/reader/ does."""

from trainmark.provenance.reader.cell import cell_lines
from trainmark.schema.settings import Settings


def shell_text(settings: Settings) -> str:
    return cell_lines(settings, repeat=1).text


def installs_its_side(settings: Settings) -> bool:
    return cell_lines(settings).installs_its_folder
