import json
import re
import subprocess
import sys
import tomllib
import zipfile

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.checkout import ROOT
from tests.support.programs import require

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def wheel_of(source, folder):
    """By way of a source distribution, as a release is built."""
    subprocess.run([sys.executable, "-m", "build", "-nxq", "-o", folder, source], check=True)
    return set(zipfile.ZipFile(next(folder.glob("*.whl"))).namelist())


def files_under(root, *packages):
    return {
        str(path.relative_to(root))
        for package in packages
        for path in (root / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def without_metadata(names):
    return {name for name in names if ".dist-info/" not in name}


def test_the_wheel_holds_every_file_of_the_service_and_the_client(tmp_path):
    expected = files_under(ROOT, "api_schemas", "service", "solvers")
    expected |= files_under(ROOT / "client", "riata")
    assert without_metadata(wheel_of(ROOT, tmp_path)) == expected


def test_the_client_builds_alone(tmp_path):
    names = without_metadata(wheel_of(ROOT / "client", tmp_path))
    assert names == files_under(ROOT / "client", "riata")


def test_the_lock_pins_a_fitting_version_of_every_requirement():
    locked = {}
    for line in (ROOT / "requirements.lock").read_text().splitlines():
        name, version = re.fullmatch(r"([a-z0-9-]+)==([\w.]+)( ; [^/]+)?", line).group(1, 2)
        locked[name] = version
    for group in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()):
        for needed in map(Requirement, group):
            if needed.name != "riata":
                assert locked[canonicalize_name(needed.name)] in needed.specifier, needed


def test_compose_publishes_only_the_api_and_only_on_loopback_with_keys_on():
    command = [require("docker-compose"), "--profile=cluster", "config", "--format=json"]
    services = json.loads(subprocess.check_output(command, cwd=ROOT))["services"]
    published = {name: each for name, each in services.items() if "ports" in each}
    assert set(published) == {"riata", "api", "api2"}
    ports = [port["published"] for each in published.values() for port in each["ports"]]
    assert sorted(ports) == ["8000", "8001", "8002"]
    assert "api2" in services["api"]["depends_on"]
    for name, each in services.items():
        assert "RIATA_ALLOW_KEYLESS" not in each.get("environment", {})
        if name in published:
            assert {port["host_ip"] for port in each["ports"]} == {"127.0.0.1"}
        else:
            assert list(each["networks"]) == ["private"]
