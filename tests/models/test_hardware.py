"""What a GPU machine would meet, shown with stand-ins for its driver."""

import pytest
import torch

from crohnlab.config.loading import load_config
from crohnlab.errors import UserError
from crohnlab.models import hardware
from crohnlab.training.assembly import should_compile
from crohnlab.training.trainer import process_count

CUDA = torch.device("cuda")


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)


def test_a_job_that_holds_a_gpu_never_trains_on_the_cpu(no_gpu, monkeypatch):
    assert hardware.choose_device().type == "cpu"
    with pytest.raises(UserError, match="finds none"):
        hardware.choose_device("gpu")
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with pytest.raises(UserError, match="finds none"):
        hardware.choose_device()
    assert hardware.choose_device("cpu").type == "cpu"


def test_a_gpu_that_the_build_has_no_code_for_is_named(monkeypatch):
    answers = {
        "is_available": True,
        "device_count": 2,
        "get_arch_list": ["sm_75", "sm_90", "sm_120"],
        "get_device_capability": (7, 0),
        "get_device_name": "Tesla V100",
    }
    for name in answers:
        monkeypatch.setattr(torch.cuda, name, lambda *_, name=name: answers[name])
    with pytest.raises(UserError, match="no code for the Tesla V100"):
        hardware.choose_device()
    answers["get_device_capability"] = (8, 0)
    assert hardware.choose_device("cuda:1") == torch.device("cuda:1")
    with pytest.raises(UserError, match="no cuda:2"):
        hardware.choose_device("cuda:2")


def test_tf32_is_off_inside_and_restored_after():
    with hardware.exact_float32():
        assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize(("devices", "count"), [(1, 1), ([1], 1), ("1,", 1), ([0, 2], 2), (4, 4)])
def test_one_chosen_gpu_is_one_process(devices, count):
    assert process_count(devices, CUDA) == count


def test_compiling_is_automatic_only_where_there_is_a_compiler(monkeypatch):
    config = load_config("resnet34", ["data.root=."])
    monkeypatch.setenv("CC", "sh")
    assert should_compile(config, 10**6, CUDA)
    monkeypatch.setenv("CC", "no-such-compiler")
    assert not should_compile(config, 10**6, CUDA)
    config.model.compile = True
    with pytest.raises(UserError, match="C compiler"):
        should_compile(config, 1, CUDA)
