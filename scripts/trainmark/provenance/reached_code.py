"""The earlier place of a name that has moved."""

from trainmark.provenance.files import CODE_SUFFIXES as CODE_SUFFIXES
