"""What can be checked of infra/ with no container engine: schemas, and that the files agree with each other."""

import re
import subprocess
import sys
import tomllib
from importlib.metadata import version
from importlib.util import find_spec

import kubernetes_validate
import pytest
import yaml

from tests.operations.processes import ROOT

INFRA = ROOT / "infra"
COMPOSE = yaml.safe_load((INFRA / "compose.yaml").read_text())
MANIFESTS = [yaml.safe_load(file.read_text()) for file in sorted(INFRA.glob("kubernetes/*.yaml"))]
DOCKERFILE = (INFRA / "Dockerfile").read_text()


def built_in_objects():
    """The operator turns a DaskCluster into pods and a service, whose schemas are Kubernetes' own."""
    for manifest in MANIFESTS:
        if manifest["kind"] != "DaskCluster":
            yield manifest
            continue
        scheduler, worker = manifest["spec"]["scheduler"], manifest["spec"]["worker"]
        assert (set(scheduler), set(worker)) == ({"spec", "service"}, {"spec", "replicas"})
        for kind, spec in (("Pod", scheduler["spec"]), ("Service", scheduler["service"]), ("Pod", worker["spec"])):
            yield {"apiVersion": "v1", "kind": kind, "metadata": manifest["metadata"], "spec": spec}


def pods():
    specs = [found["spec"].get("template", found)["spec"] for found in built_in_objects()]
    return [spec for spec in specs if "containers" in spec]


def test_compose_follows_its_schema_and_publishes_on_loopback_only():
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec"]
    checked = subprocess.run([*check, INFRA / "compose.yaml"], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
    ports = [port for service in COMPOSE["services"].values() for port in service.get("ports", ())]
    assert ports == ["127.0.0.1:4200:4200"]


def test_the_prefect_servers_leases_outlast_its_container():
    server = COMPOSE["services"]["prefect-server"]
    settings = server["environment"]
    assert find_spec(settings["PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE"]).name.endswith(".filesystem")
    assert server["volumes"] == [f"prefect:{settings['PREFECT_HOME']}"]
    assert re.search(rf"install -d -o distmodels .*{settings['PREFECT_HOME']}", (INFRA / "Dockerfile").read_text())


def test_compose_sets_every_variable_that_the_deployments_read():
    wanted = set(re.findall(r"\{\{ \$(\w+) }}", (ROOT / "flows/prefect.yaml").read_text()))
    assert len(wanted) == 5
    assert wanted <= set(COMPOSE["services"]["deploy"]["environment"])


def test_kubernetes_objects_follow_their_schemas():
    objects = list(built_in_objects())
    for found in objects:
        kubernetes_validate.validate(found, "1.33", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(objects[0] | {"spec": objects[0]["spec"] | {"volume": []}}, "1.33", strict=True)


def test_pods_are_unprivileged_and_have_the_certificates_that_dask_requires():
    tls = yaml.safe_load((INFRA / "dask.yaml").read_text())["distributed"]["comm"]["tls"]
    assert len(pods()) == 3
    for pod in pods():
        (container,) = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert container["image"].endswith(f"distmodels:{version('distmodels')}")
        mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
        assert set(mounts) == {volume["name"] for volume in pod["volumes"]}
        assert tls["ca-file"] == f"{mounts['tls']}/ca.crt"
        assert {"name": "DASK_CONFIG", "value": "/etc/distmodels/dask.yaml"} in container["env"]


def test_the_image_is_not_root_and_copies_only_what_is_there():
    assert re.findall(r"^USER (.*)", DOCKERFILE, re.MULTILINE) == ["10001"]
    extras = set(re.findall(r"--extra (\w+)", DOCKERFILE))
    assert "korean" in extras
    assert extras <= set(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"])
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    copied = [
        name for line in re.findall(r"^COPY (?!--from)(.*) \S+$", DOCKERFILE, re.MULTILINE) for name in line.split()
    ]
    assert sorted(copied) == sorted(allowed)
    assert all((ROOT / name).exists() for name in copied)
