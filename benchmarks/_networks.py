"""Two image classifiers as plain torch modules, with seeded weights."""

import torch
from torch import Tensor, nn

from ._convolution import conv_flops


def _conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)]


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        first, second = _conv_norm(inputs, outputs, 3, stride), _conv_norm(outputs, outputs, 3)
        self.body = nn.Sequential(*first, nn.ReLU(inplace=True), *second)
        self.shortcut = nn.Sequential(*_conv_norm(inputs, outputs, 1, stride) if stride > 1 else ())

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.body(x)
        y += self.shortcut(x)
        return y.relu_()


def _resnet18() -> list[nn.Module]:
    """He et al., "Deep Residual Learning for Image Recognition"."""
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = [*_conv_norm(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    return [*stem, *map(_Residual, widths, widths[1:])]


def _vgg() -> list[nn.Module]:
    """The eight convolutions of VGG-11, each with a batch norm."""
    layers: list[nn.Module] = []
    inputs = 3
    for stage in [64], [128], [256, 256], [512, 512], [512, 512]:
        for outputs in stage:
            layers += [*_conv_norm(inputs, outputs, 3), nn.ReLU(inplace=True)]
            inputs = outputs
        layers.append(nn.MaxPool2d(2))
    return layers


NETWORKS = {"resnet18": _resnet18, "vgg": _vgg}


def network(name: str) -> nn.Module:
    """In eval mode, from [n, 3, h, w] to 1000 scores by a global average and one linear layer."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        model = nn.Sequential(*NETWORKS[name](), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000))
        for each in model.modules():
            if isinstance(each, nn.Conv2d):
                nn.init.kaiming_normal_(each.weight)
            elif isinstance(each, nn.BatchNorm2d):
                # A batch norm as initialised does nothing, and so could be dropped unnoticed.
                for tensor in each.weight, each.get_buffer("running_var"):
                    tensor.uniform_(0.5, 1.5)
                for tensor in each.bias, each.get_buffer("running_mean"):
                    tensor.uniform_(-0.2, 0.2)
    return model.eval().requires_grad_(False)


def network_flops(model: nn.Module, x: Tensor) -> int:
    """Those of its convolutions, by the direct algorithm."""
    flops: list[int] = []
    hooks = [
        conv.register_forward_hook(lambda conv, _, y: flops.append(conv_flops(conv.weight, y[:, 0].numel())))
        for conv in model.modules()
        if isinstance(conv, nn.Conv2d)
    ]
    model(x)
    for hook in hooks:
        hook.remove()
    return sum(flops)
