import pytest

from tests.gpu.driven_engine import DrivenEngine


@pytest.fixture
def engine(driver, tmp_path):
    driven = DrivenEngine([driver("engine_driver")], tmp_path / "exchange")
    yield driven
    driven.close()


@pytest.fixture(params=["AVX-512", "AVX2", "SSE2", "NEON-dot", "NEON"])
def each_engine(request, engine):
    """An engine for each instruction set."""
    if request.param not in engine.call("instruction_sets")["names"]:
        pytest.skip(f"this CPU has no {request.param}")
    engine.instruction_set = request.param
    return engine


@pytest.fixture(params=[16, 8], ids="kv{}".format)
def each_kv_size(request, engine):
    engine.kv_bits = request.param
