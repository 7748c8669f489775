"""Compiling leaves Python's collector as it found it."""

import gc

import pytest
import torch
from models import both_entry_points

import fxdnn
from fxdnn.support.collector import collecting_rarely


@pytest.fixture(autouse=True)
def _thresholds():
    before = gc.get_threshold()
    gc.set_threshold(900, 11, 12)
    yield
    gc.set_threshold(*before)


@both_entry_points
def test_compiling_restores_the_thresholds(build):
    x = torch.ones(3)
    build(torch.nn.Tanh(), (x,))(x)
    assert gc.get_threshold() == (900, 11, 12) and gc.isenabled()


def test_a_refusal_restores_them():
    with pytest.raises(fxdnn.FxdnnError):
        fxdnn.compile(lambda x: x.view(7), (torch.ones(3),))
    assert gc.get_threshold() == (900, 11, 12)


def test_blocks_may_overlap():
    first, second = collecting_rarely(), collecting_rarely()
    first.__enter__(), second.__enter__()
    assert gc.get_threshold()[0] > 900
    first.__exit__(None, None, None), second.__exit__(None, None, None)
    assert gc.get_threshold() == (900, 11, 12)


def test_a_users_own_setting_stays():
    with collecting_rarely():
        gc.set_threshold(0)
    with collecting_rarely():
        assert gc.get_threshold() == (0, 11, 12)
    assert gc.get_threshold() == (0, 11, 12)
