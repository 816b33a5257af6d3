"""The Helm chart and the Compose file, as their own tools read them."""

import json
import shutil
import subprocess
from pathlib import Path

import yaml

from angionode import about
from angionode.settings import load_settings
from tests.support.needs import need

DEPLOY = Path(__file__).parents[1] / "deploy"


def tool(name, *arguments, **options):
    need(path := shutil.which(name), f"{name} is not installed")
    return subprocess.run([path, *arguments], capture_output=True, text=True, **options)


def test_the_chart_gives_a_node_and_workers_valid_settings(tmp_path, monkeypatch):
    chart = DEPLOY / "helm" / "angionode"
    assert "set image.repository" in tool("helm", "template", "x", chart).stderr
    values = "--set=image.repository=registry.example/angionode,workers=2,secretName=s,tlsSecretName=t"
    given = values, "--set=runtimeClassName=nvidia", f"--set-file=settings={DEPLOY / 'angionode.toml'}"
    assert tool("helm", "lint", "--strict", chart, *given).returncode == 0
    made = {
        (each["kind"], each["metadata"]["name"]): each
        for each in yaml.safe_load_all(tool("helm", "template", "x", chart, *given).stdout)
    }
    assert made["PersistentVolumeClaim", "x"]["spec"]["accessModes"] == ["ReadWriteMany"]
    assert made["Deployment", "x-worker"]["spec"]["replicas"] == 2
    pod = made["Deployment", "x-serve"]["spec"]["template"]
    assert pod["metadata"]["labels"] == made["Service", "x"]["spec"]["selector"]
    assert pod["spec"]["runtimeClassName"] == "nvidia"
    (container,) = pod["spec"]["containers"]
    assert container["image"].endswith(f":{about.VERSION}")
    assert container["readinessProbe"]["httpGet"]["scheme"] == "HTTPS"
    for variable in container["env"]:
        monkeypatch.setenv(variable["name"], variable["value"])
    (tmp_path / "node.toml").write_text(made["ConfigMap", "x"]["data"]["angionode.toml"])
    settings = load_settings(tmp_path / "node.toml")
    assert (settings.port, settings.tls.key.name, len(settings.allow)) == (11112, "tls.key", 1)


def test_the_compose_file_joins_orthanc_and_the_node():
    folder = DEPLOY / "compose"
    assert "set PASSWORD" in tool("docker-compose", "config", cwd=folder, env={}).stderr
    model = json.loads(tool("docker-compose", "config", "--format=json", cwd=folder, env={"PASSWORD": "p"}).stdout)
    settings, orthanc = load_settings(folder / "angionode.toml"), json.loads((folder / "orthanc.json").read_text())
    title, host, port = orthanc["DicomModalities"]["angionode"]
    assert (title, port) == (settings.ae_title, settings.port)
    assert {host, settings.destinations["orthanc"].address.host} == set(model["services"])
    assert str(settings.allow[0].network) == model["networks"]["default"]["ipam"]["config"][0]["subnet"]
    for service in model["services"].values():
        assert {each["host_ip"] for each in service["ports"]} == {"127.0.0.1"}
        assert all(Path(each["source"]).exists() for each in service["volumes"] if each["type"] == "bind")


def test_the_cuda_image_finds_the_driver_on_gke():
    stage = (DEPLOY / "Dockerfile").read_text().split("FROM runtime AS cuda\n")[1].split("FROM ")[0]
    assert " LD_LIBRARY_PATH=/usr/local/nvidia/lib64" in stage
