import pytest
import torch

from fxdnn.runtime.onednn.dnnl import library

# If eager's first call of a transcendental function is threaded, it is now and then wrong by 5e-5.
torch.ones(1).tanh()


def pytest_runtest_setup(item):
    if item.get_closest_marker("onednn") and library() is None:
        pytest.skip("needs libdnnl")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FXDNN_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _compiling_afresh(request, monkeypatch):
    """Tests patch the compiler and count its runs, which no key covers. Machine code is still shared."""
    if "disk" not in request.fixturenames:
        monkeypatch.setattr("fxdnn.cache.builds.find", lambda key: None)
        monkeypatch.setattr("fxdnn.cache.builds.store", lambda key, build: None)
        monkeypatch.setattr("fxdnn.cache.keys.importing", lambda conversions: None)
        monkeypatch.setattr("fxdnn.cache.origins.WORTH_KEEPING", float("inf"))


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """An empty cache that keeps everything."""
    monkeypatch.setenv("FXDNN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("FXDNN_CACHE_SIZE", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def without_onednn(monkeypatch):
    """Compiles as on a machine without libdnnl, for inference."""
    monkeypatch.setenv("FXDNN_LIBDNNL", "none")
    with torch.no_grad():
        yield


@pytest.fixture(autouse=True)
def _fresh_state():
    torch.manual_seed(0)
    yield
    torch.compiler.reset()
