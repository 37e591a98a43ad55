from test_conclusions import shown

from trainmark.messages.analysis import CellWarning
from trainmark.report.sentences import remarks


def test_a_merged_warning_gives_its_figures_for_one_cell_alone():
    analysis = shown("params: {p: [1, 2, 3, 4]}", [[100]] * 4)
    (section,) = analysis.sections
    section.notices.clear()
    for percent, cell in enumerate(section.rows, start=11):
        section.notices[CellWarning.HYPERVISOR_KEPT_TIME(percent=percent)] = [cell]
    (remark,) = remarks.warnings(analysis)
    assert str(remark).startswith(
        f"{section.rows[-1].label} (and 3 more, whose figures may differ): The hypervisor kept up to 14%"
    )
