import copy

import pytest
import timm
import torch
from torch import nn

from crohnlab.errors import UserError
from crohnlab.models import hardware
from crohnlab.models.classifier import Classifier, ModelSpec, load_classifier, save_classifier
from crohnlab.models.depthwise import DepthwiseConv2d, speed_up_depthwise
from crohnlab.models.folding import fold_batch_norm


def gradients(network, inputs):
    inputs = inputs.clone().requires_grad_()
    return torch.autograd.grad(network(inputs).sin().sum(), [inputs, *network.parameters()])


@pytest.mark.parametrize("kernel", [3, 5, 7])
@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize("shape", [(8, 8), (9, 6), (2, 1)])
def test_the_fast_depthwise_gradients_equal_torchs(kernel, stride, shape):
    plain = nn.Conv2d(4, 4, kernel, stride, kernel // 2, groups=4).double()
    speed_up_depthwise(fast := copy.deepcopy(plain))
    assert isinstance(fast, DepthwiseConv2d)
    inputs = torch.randn(3, 4, *shape).double().contiguous(memory_format=torch.channels_last)
    torch.testing.assert_close(gradients(fast, inputs), gradients(plain, inputs))


def test_a_tuned_efficientnet_trains_like_timms():
    ours = Classifier(ModelSpec("efficientnet_b0", ["a", "b"], 48)).backbone.double()
    theirs = timm.create_model("efficientnet_b0", num_classes=2).double()
    theirs.load_state_dict(ours.state_dict())
    inputs = torch.randn(3, 3, 48, 48).double()
    torch.testing.assert_close(gradients(ours, inputs), gradients(theirs, inputs))


def test_a_saved_network_keeps_its_weights_own_normalisation(tmp_path):
    network = Classifier(ModelSpec("test_vit.r160_in1k", ["a", "b"], 32)).eval()
    save_classifier(tmp_path / "m", network)
    loaded, frames = load_classifier(tmp_path / "m"), torch.full((1, 32, 32, 3), 255)
    assert (loaded.normalise(frames) == 1).all()  # 0.5 and 0.5, not ImageNet's statistics
    assert torch.equal(loaded(frames), network(frames))
    torch.save(network.state_dict(), tmp_path / "m")
    with pytest.raises(UserError, match="damaged"):
        load_classifier(tmp_path / "m")


@pytest.mark.parametrize("name", ["test_resnet", "test_efficientnet"])
def test_folding_batch_norm_keeps_the_logits(name):
    network, inputs = timm.create_model(name), torch.randn(4, 3, 32, 32)
    network(3 * inputs + 1)  # moves the running statistics
    folded = fold_batch_norm(network, inputs[:1])
    assert network.training
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in folded.modules())
    torch.testing.assert_close(folded(inputs), network.eval()(inputs), atol=1e-4, rtol=1e-4)


class Tangled(nn.Module):
    """Only its last convolution feeds a norm and nothing else."""

    def __init__(self):
        super().__init__()
        self.convolutions = nn.ModuleList(nn.Conv2d(3, 3, 1) for _ in range(3))
        self.norms = nn.ModuleList(nn.BatchNorm2d(3) for _ in range(3))

    def forward(self, images):
        shared = self.convolutions[0](images)
        images = self.norms[0](shared) + 1e-6 * shared
        images = self.norms[1](self.convolutions[1](images).relu_())
        return self.norms[2](self.convolutions[2](images)).view(len(images), -1)


def test_folding_follows_the_graph_and_never_fails_in_silence():
    network, inputs = Tangled(), torch.randn(4, 3, 2, 2)
    network(3 * inputs + 1)
    with torch.inference_mode():
        folded = fold_batch_norm(network, inputs.clone(), required=True)
    assert [isinstance(norm, nn.BatchNorm2d) for norm in folded.norms] == [True, True, False]
    torch.testing.assert_close(folded(inputs), network.eval()(inputs))

    def shift_unseen(layer, given, output):
        output.data.add_(1)

    network.convolutions[2].register_forward_hook(shift_unseen)
    with pytest.raises(UserError, match="changes its output"):
        fold_batch_norm(network, inputs, required=True)


@pytest.mark.parametrize(("native", "expected"), [(True, "bf16-mixed"), (False, "32-true")])
def test_bfloat16_only_where_it_is_native(monkeypatch, native, expected):
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA", raising=False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert hardware.choose_precision("auto", torch.device("cpu")) == expected
