import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs every tool, so a skip there is a missing install step, unless it wants a GPU."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"only GPU tests may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def toy_site(tmp_path_factory):
    """A folder that, on the import path, installs `toy_target` as the target `toy`."""
    site = tmp_path_factory.mktemp("site")
    (site / "toy_target.py").symlink_to(Path(__file__).with_name("toy_target.py"))
    (info := site / "toy-0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: toy\nVersion: 0\n")
    (info / "entry_points.txt").write_text("[cfgcut.targets]\ntoy = toy_target:Toy\n")
    return site


@pytest.fixture
def toy(toy_site, monkeypatch):
    monkeypatch.syspath_prepend(toy_site)
    monkeypatch.setenv("PYTHONPATH", str(toy_site), prepend=os.pathsep)
