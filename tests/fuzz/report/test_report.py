import os
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from toy_target import MARKUP

from cfgcut.fuzz.campaign.run import run_campaign
from cfgcut.fuzz.campaign.settings import RunOptions, Settings
from cfgcut.fuzz.campaign.summary import read_summary
from cfgcut.fuzz.report.files import write_report
from cfgcut.fuzz.report.wording import duration
from support import needs

SCRIPT = MARKUP[: MARKUP.index("\x1b")]


@pytest.fixture(scope="module")
def campaign(toy_site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "it's <b>größer"
    settings = Settings(targets=("toy",), blocks=6, options=(("how", "markup"),))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(toy_site)
        return run_campaign(folder, settings, RunOptions(max_findings=1, jobs=1))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_tool_output_stays_text(campaign):
    page = Page((campaign.folder / "report.html").read_text())
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert (page.tags.count("script"), page.tags.count("img")) == (1, 1)
    for text in (SCRIPT, "<b>größer", "the switch did it", "toycc input.cfg", "cfgcut check fixt"):
        assert text in page.text
    assert campaign.findings[0].module.read_text().strip() in page.text


@needs("chromium")
def test_chromium_opens_a_linked_finding_and_runs_only_our_script(campaign, tmp_path):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    page, anchor = tmp_path / "closed.html", campaign.causes[0].fixture.name
    page.write_text((campaign.folder / "report.html").read_text().replace('" open>', '">'))
    command = ["chromium", *flags, "--dump-dom", f"{page.as_uri()}#{anchor}"]
    dom = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "<title>toy: 1 finding" in dom
    assert f'id="{anchor}" open=""' in dom


def test_the_report_outlives_fixtures_that_were_moved_away(campaign, tmp_path):
    shutil.copytree(campaign.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("fixtures"))
    assert "Smallest case, unreduced" in write_report(read_summary(tmp_path / "copy")).read_text()


def test_junit_fails_for_a_new_finding_and_skips_a_known_one(campaign, toy, tmp_path):
    root = ElementTree.parse(campaign.folder / "junit.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    assert root.find(".//failure").get("message").startswith(SCRIPT)
    assert "Needs: " in root.find(".//failure").text

    options = RunOptions(cases=campaign.cases, jobs=1, known=(campaign.folder / "fixtures",))
    run_campaign(tmp_path, campaign.settings, options)
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert (root.get("failures"), root.find(".//failure")) == ("0", None)
    assert root.find("testsuite").get("skipped") == "1"
    assert set(root.attrib) <= {"name", "time", "tests", "failures", "errors"}  # as xUnit allows


def test_durations():
    seconds = (0.26, 5, 59.7, 754, 7200, 100_000)
    assert [duration(s) for s in seconds] == ["0.3s", "5s", "1m", "12m34s", "2h", "1d03h"]
