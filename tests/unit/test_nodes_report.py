"""The report of an acceptance, on simulated fleets."""

import csv
import statistics
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from benchmarks.simulated_fleet import SHARED_MACHINE, Fleet, hosts_named
from browser import assert_readable, is_in_view, opened, scroll_to, table
from trainmark.analysis import result, tables
from trainmark.analysis.compare.comparison import ExitStatus
from trainmark.messages.errors import UserError
from trainmark.messages.launch import RunMessage
from trainmark.report.publish import publish
from trainmark.report.sentences import nodes
from trainmark.report.text import terminal
from trainmark.schema.files import EXCLUDE_TXT, INDEX_HTML, NODES_CSV
from trainmark.schema.nodes import Cost, Host, Kind
from trainmark.store import Store

ODD_NAME = "<b>down</b>"


def analysed(hosts, acceptance):
    return result.Analysis(
        {NODES_CSV: tables.nodes_table(acceptance)},
        *([], [], [], []),
        exit_status=ExitStatus(acceptance.exit_status),
        is_checking=False,
        command="",
        fleet=result.Fleet(hosts, acceptance, "samples/s"),
    )


def accepted(hosts, speeds=()):
    return analysed(hosts, Fleet(hosts, speeds=dict(speeds), noise=0.002).accept())


@pytest.fixture(scope="module")
def faulty():
    down = Host(ODD_NAME, unreachable=RunMessage.COULD_NOT_RUN(error="no route"))
    return accepted([*hosts_named(4), down], {("link", "h3"): 0.8})


def test_the_files_name_the_bad_hosts_alone(faulty, tmp_path):
    publish(faulty, Store(tmp_path))
    with (tmp_path / NODES_CSV).open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["host", "verdict", "probe", "value", "median", "reason"]
    bad = [row for row in rows if row["verdict"] != "ok"]
    assert [(row["host"], row["probe"]) for row in bad] == [("h3", "link"), (ODD_NAME, "reachable")]
    assert float(bad[0]["value"]) / float(bad[0]["median"]) == pytest.approx(0.8, abs=0.01)
    assert (tmp_path / EXCLUDE_TXT).read_text() == f"h3,{ODD_NAME}\n"


def test_the_terminal_says_what_the_fault_costs(faulty):
    text = terminal(faulty)
    assert "h3 costs 20% [" in text
    assert f"2 of 5 nodes are bad: h3, {ODD_NAME}." in text


def test_a_cost_that_is_unsure_still_has_what_was_measured(faulty):
    costs = (Cost(("h3",), 0.2, (-0.8, 0.65), 800, 1000),)
    text = terminal(analysed(faulty.fleet.hosts, replace(faulty.fleet.acceptance, costs=costs)))
    assert "at most 65% of the training throughput, and perhaps none. Its few runs gave 20% less" in text


@pytest.mark.parametrize("seed", range(5))
def test_the_summary_has_the_figures_of_the_table(seed):
    hosts = hosts_named(4)
    fleet = analysed(hosts, Fleet(hosts, seed, {("link", "h3"): 0.8}, **SHARED_MACHINE).accept()).fleet
    rows = {(row.host, row.probe): row for row in fleet.acceptance.rows}
    [(_, (_, *lines))] = nodes.probe_tables(fleet)
    for probe, _, median, worst, host, _ in (line for line in lines if line[0] != "bits"):
        row, values = rows[host, probe], [rows[each.name, probe].value for each in hosts]
        usual = row.median if probe == "link" else statistics.median(values)
        assert (median, worst) == (nodes.value_text(usual), nodes.value_text(min(values)))
        assert row.value == min(values)
    assert lines[-1][4] == "h3"
    hidden = [(probe, row.reason.fields.get("hidden")) for (_, probe), row in rows.items() if row.reason]
    assert all(f"{share:.0%} in {probe}" in nodes.findings(fleet)[-1] for probe, share in hidden if share)


def test_a_note_names_only_the_probes_of_its_own_hosts():
    fleet = accepted([*hosts_named(2), Host("h3", Kind("other"))]).fleet
    assert [text.partition(":")[0] for text in nodes.findings(fleet)] == [
        "h1, h2 (link)",
        "h3 (matmul, memory, allreduce, write, read, training, bits, link)",
    ]


def test_a_repaired_fleet_empties_the_list_but_an_edited_list_is_kept(faulty, tmp_path):
    publish(faulty, store := Store(tmp_path))
    publish(healthy := accepted(hosts_named(4)), store)
    assert (tmp_path / EXCLUDE_TXT).read_text() == ""
    assert terminal(healthy).endswith("All 4 nodes passed.")
    (tmp_path / EXCLUDE_TXT).write_text("mine\n")
    with pytest.raises(UserError, match=r"exclude\.txt would be replaced"):
        publish(healthy, store)


def test_a_host_without_readings_has_not_passed():
    hosts = hosts_named(3)
    acceptance = Fleet(hosts[:2], noise=0.002).accept()
    assert "h3" in terminal(analysed(hosts, acceptance)).split("could not be judged:")[1]


@pytest.mark.browser
def test_the_map_shows_the_bad_host_and_its_links(faulty, browser, tmp_path):
    publish(faulty, Store(tmp_path))
    with opened(browser, (tmp_path / INDEX_HTML).as_uri(), width=390) as page:
        assert page.locator(".tiles .bad").all_inner_texts() == ["h3", ODD_NAME]
        bad, good = (page.locator(f"svg.links line.{each}").all_text_contents() for each in ("bad", "ok"))
        assert bad and all("h3" in name for name in bad)
        assert good and not any("h3" in name for name in good)
        assert [row["node"] for row in table(page, "table.nodes")] == ["h3", ODD_NAME, "h1", "h2", "h4"]
        page.locator(".tiles .bad").last.click()
        assert page.locator("tr:target th").inner_text() == ODD_NAME
        assert_readable(page)
        page.locator("tr:target td").first.click()
        assert page.locator("dialog[open] h2").inner_text() == ODD_NAME
        assert "no route" in page.locator("dialog").inner_text()
        page.go_back()
        page.locator("svg.links a", has_text="h3").locator("circle").click()
        assert page.locator("dialog").inner_text().count("all links of h3 are bad") == 1
        assert [row["verdict"] for row in table(page, "dialog table") if row["probe"] == "link to h1"] == [
            "bad"
        ]


@pytest.mark.browser
def test_a_large_fleet_with_long_names_on_a_phone(browser, tmp_path):
    hosts = [Host(f"compute-gpu-{number:03}.rack-1.cluster.example") for number in range(20, 120)]
    slow, cut_off = hosts[80].name, hosts[90].name
    publish(accepted(hosts, {("write", slow): 0.5, ("link", cut_off): 0.8}), Store(tmp_path))
    with opened(browser, (tmp_path / INDEX_HTML).as_uri(), width=360) as page:
        assert_readable(page)
        assert page.locator(".tiles a").all_inner_texts()[:3] == ["compute-gpu-100", "compute-gpu-110", ""]
        scroll_to(page.locator("svg.links"))
        labels = page.locator("svg.links text")
        assert "…gpu-110" in labels.all_text_contents() and all(map(is_in_view, labels.all()))

        page.locator("#findings").get_by_role("link", name=slow).first.click()
        assert page.locator("dialog[open] h2").inner_text() == slow
        assert [row["probe"] for row in table(page, "dialog table") if row["verdict"] == "bad"] == ["write"]
        page.go_back()
        assert not page.locator("dialog").is_visible()

        scroll_to(page.locator("table.nodes"))
        fault = page.locator("table.nodes .verdict small").first
        assert fault.inner_text().startswith("write: -") and is_in_view(fault)
        page.locator(".tiles a").last.click()
        assert is_in_view(page.locator("tr.target a")) and page.locator("tr.target a").inner_text().endswith(
            "119"
        )

        first = page.locator("table.nodes tbody a").first
        page.locator("table.nodes").get_by_role("button", name="link").click()
        assert first.inner_text() == "compute-gpu-110" and is_in_view(first)
        page.reload()
        page.wait_for_selector("html.ready")
        assert first.inner_text() == "compute-gpu-110"
        page.go_back()
        expect(first).to_have_text("compute-gpu-100")
