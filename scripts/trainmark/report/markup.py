"""Markup for the page's sentences: links to the cells that they name, and commands as code."""

from urllib.parse import quote

from markupsafe import Markup

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.messages.advice import text_to_paste
from trainmark.report.finding import Finding
from trainmark.schema.diagnostic import Diagnostic


def address(row: MeasuredCell) -> str:
    """Return the part after the # of the link to a cell."""
    return f"cell={quote(f'{row.benchmark}/{row.id}')}"


def with_links(finding: Finding) -> Markup:
    link = Markup('<a href="#{}">{}</a>')
    return Markup().join(
        part if isinstance(part, str) else link.format(address(part.cell), part.text)
        for part in finding.parts
    )


def with_code(diagnostic: Diagnostic) -> Markup:
    """Mark the command that a diagnostic's advice ends in, so that one click selects it."""
    text, command = str(diagnostic), text_to_paste(diagnostic)
    if not (command and text.endswith(command)):
        return Markup.escape(text)
    return Markup('{}<code class="command">{}</code>').format(text.removesuffix(command), command)
