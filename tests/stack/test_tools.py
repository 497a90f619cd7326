"""Installing programs on first use, from the real channel into empty caches."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from template_operator.errors import CommandError
from template_operator.tools import program


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("TEMPLATE_OPERATOR_HELM3_PATH", raising=False)
    return tmp_path / "cache"


def test_racing_callers_replace_an_interrupted_install_once(cache, capfd):
    half_written = cache / "template-operator/tools/kubernetes-helm-3.19.0/bin/helm"
    half_written.parent.mkdir(parents=True)
    half_written.touch(mode=0o755)

    with ThreadPoolExecutor() as pool:
        paths = set(pool.map(program, ["helm3"] * 4))

    assert paths == {half_written}
    assert "v3.19" in subprocess.check_output([half_written, "version"], text=True)
    assert capfd.readouterr().err.count("Installing kubernetes-helm") == 1


def test_a_variable_wins_and_nothing_is_installed(cache, monkeypatch):
    monkeypatch.setenv("TEMPLATE_OPERATOR_KUBE_APISERVER_PATH", sys.executable)
    assert str(program("kube-apiserver")) == sys.executable
    assert not cache.exists()


def test_a_variable_that_names_no_program_is_an_error(cache, monkeypatch):
    monkeypatch.setenv("TEMPLATE_OPERATOR_HELM3_PATH", str(cache / "helm"))
    with pytest.raises(CommandError, match=r"TEMPLATE_OPERATOR_HELM3_PATH is .* not an executable"):
        program("helm3")


def test_an_unusable_cache_names_the_ways_out(cache):
    cache.write_text("a file, not a folder")
    with pytest.raises(CommandError, match=r"XDG_CACHE_HOME.*TEMPLATE_OPERATOR_HELM3_PATH"):
        program("helm3")
