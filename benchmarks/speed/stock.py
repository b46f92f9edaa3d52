"""The two published networks as stock PyTorch runs them, on ready tensors and with no BERT."""

import timm
import torch
from torch import nn

from sarship.project.templates import TEMPLATE
from sarship.settings.file import read_params
from sarship.settings.schema import Task
from sarship_models.networks.dimensions import Dimensions

MODELS = read_params(TEMPLATE / "params.yaml").models
TITLES = {"dpss": "DPSSMobileViTv2", "lfpf": "LFPF-MFN"}
TASK = Task(classes={name: [] for name in "abcdef"})


class PlainDpss(nn.Module):
    def __init__(self):
        super().__init__()
        self.vv, self.vh = (
            timm.create_model("mobilevitv2_100", in_chans=1, num_classes=0) for _ in "ab"
        )
        self.head = nn.Linear(1024, 6)

    def forward(self, images, sizes):
        return self.head(torch.cat([self.vv(images[:, :1]), self.vh(images[:, 1:])], dim=1))


def plain(name, batch, device="cpu"):
    """With its inputs. LFPF-MFN's is our own module, whose texture front end is the quicker."""
    options = MODELS[name].network.untrained()
    side = options.input_px
    network = PlainDpss() if name == "dpss" else options.build(Dimensions(6, side, 768))
    inputs = torch.randn(batch, 2, side, side), torch.randn(batch, 768)
    return stirred(network).to(device), [each.to(device) for each in inputs]


@torch.no_grad()
def stirred(network):
    """Some weights start at zero, and a converter would drop their layers."""
    for parameter in network.parameters():
        parameter.add_(0.01 * torch.randn_like(parameter))
    return network


def training_step(name, batch, device):
    """On a CPU, eager fp32. On a GPU, the best setting: bf16, compiled, and one CUDA graph."""
    network, inputs = plain(name, batch, device)
    on_gpu = device == "cuda"
    optimiser = torch.optim.AdamW(network.parameters(), 1e-4, fused=on_gpu, capturable=on_gpu)
    labels = torch.arange(batch, device=device) % 6
    network = torch.compile(network, disable=not on_gpu)

    def step():
        optimiser.zero_grad()
        with torch.autocast(device, torch.bfloat16, on_gpu, cache_enabled=False):
            loss = nn.functional.cross_entropy(network(*inputs), labels)
        loss.backward()
        optimiser.step()

    return _as_graph(step) if on_gpu else step


def prediction(name, batch, device):
    network, inputs = plain(name, batch, device)
    on_gpu = device == "cuda"
    network = torch.compile(network.eval(), disable=not on_gpu)

    @torch.no_grad()
    def predict():
        with torch.autocast(device, torch.bfloat16, on_gpu, cache_enabled=False):
            network(*inputs)

    return _as_graph(predict) if on_gpu else predict


def _as_graph(work):
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            work()
    with torch.cuda.graph(graph, stream=stream):
        work()

    def replay(keeps_its_tensors=work):
        graph.replay()
        torch.cuda.synchronize()

    return replay
