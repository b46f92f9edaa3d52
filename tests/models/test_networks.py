import numpy as np
import pytest
import torch
from helpers import ROOT, SMALL_BERT
from speed.stock import stirred

from sarship.settings.file import read_params
from sarship.training.data import SplitTensors
from sarship.training.step import Step
from sarship_models.classifier import Classifier
from sarship_models.errors import SarshipError
from sarship_models.networks.backbones import Backbone, create_backbone
from sarship_models.networks.options import Dimensions, DpssOptions
from sarship_models.preprocessing import Preprocessing
from sarship_models.size_encoder import SizeEncoder, encode_sizes, sentence

STANDARD = read_params(ROOT / "params.yaml").models
DIMENSIONS = Dimensions(classes=7, side_px=64, size_width=1)
SIZES = np.array([[292, 45], [100, 20]], dtype=float)


def count(*modules):
    return sum(p.numel() for module in modules for p in module.parameters())


def full_size_step(name, encoder=None):
    """The standard preset's network after real steps, and its weights before."""
    torch.manual_seed(0)
    settings = STANDARD[name].model_copy(update={"hide_polarisation": 0})
    classifier = Classifier(settings.network.untrained(), 6, 64, 768)
    sizes = torch.from_numpy(encode_sizes(SIZES, encoder, 768))
    train = SplitTensors(
        torch.randn(2, 2, 64, 64), sizes, torch.tensor([0, 5]), torch.ones(2), torch.ones(2)
    )
    before = {n: p.detach().clone() for n, p in classifier.network.named_parameters()}
    shape = Preprocessing("calibrated", 64, 10)
    step = Step(classifier, train, settings, shape, torch.zeros(6), bf16=False)
    # MobileViT's residual blocks start switched off, and open with the first step.
    for _ in range(2):
        step(torch.arange(2), 1.0)
    return classifier.network, before


def unlearnt(network, before):
    return [
        name
        for name, p in network.named_parameters()
        if not (p.grad.isfinite().all() and p.grad.any() and (p != before[name]).any())
    ]


def test_dpss_in_full():
    network, before = full_size_step("dpss")
    assert [count(branch) for branch in network.branches] == [4_388_265] * 2
    assert count(network) == 8_782_680
    assert unlearnt(network, before) == []


@pytest.mark.slow
def test_lfpf_in_full_with_the_real_bert():
    encoder = SizeEncoder(STANDARD["lfpf"].network.text_encoder)
    network, before = full_size_step("lfpf", encoder)
    assert list(map(count, network.front_ends.values())) == [6, 29]
    assert list(map(count, network.swins.values())) == [59_436_664] * 2
    assert count(network.fusion.project) == 393_728
    assert count(network.fusion.for_image, network.fusion.for_text, network.head) == 2_629_126
    bert = encoder.bert[1]
    assert round(count(bert) / 1e6, 2) == 109.48
    assert not any(p.requires_grad for p in bert.parameters())
    assert unlearnt(network, before) == []
    image, text = torch.randn(2, 512), network.fusion.project(sizes := torch.randn(2, 768))
    query, token = image[:, None], text[:, None]
    as_published = [
        query + network.fusion.for_image(query, token, token)[0],
        token + network.fusion.for_text(token, query, query)[0],
    ]
    assert torch.allclose(network.fusion(image, sizes), torch.cat(as_published, 2)[:, 0], atol=1e-5)


@pytest.mark.parametrize(
    ("form", "reads"), [("co_pol", [1, 0]), ("cross_pol", [0, 1]), ("stacked", [1, 1])]
)
def test_one_branch_forms(form, reads):
    options = DpssOptions(family="dpss", pretrained=False, branches=form)
    network, images = options.build(DIMENSIONS), torch.randn(2, 2, 64, 64, requires_grad=True)
    network(images, None).square().sum().backward()
    assert len(network.branches) == 1
    assert (images.grad.abs().sum(dim=(0, 2, 3)) > 0).int().tolist() == reads


def test_the_form_follows_the_data():
    dpss, lfpf = (STANDARD[name].network for name in ("dpss", "lfpf"))
    assert dpss.for_polarisations(True, True).branches == "dual"
    assert dpss.for_polarisations(True, False).branches == "co_pol"
    assert lfpf.for_polarisations(True, False) is None


def test_bert_reads_each_size_once():
    assert sentence(292, 45) == "length is 292, width is 45, aspect ratio is 6.49"
    encoder, read = SizeEncoder(SMALL_BERT), []
    encoder.bert[1].register_forward_hook(lambda _, __, out: read.append(len(out[0])))
    first, again = encoder(SIZES[[0, 1, 0, 0]]), encoder(SIZES)
    assert read == [2]
    assert np.array_equal(first[:2], again) and not np.array_equal(*again)


def test_pretrained_weights_are_loaded_from_a_file(tmp_path):
    import timm
    from safetensors.torch import save_file

    source = timm.create_model("mobilevitv2_050")
    save_file(source.state_dict(), path := str(tmp_path / "weights.safetensors"))
    network = DpssOptions(family="dpss", backbone="mobilevitv2_050", pretrained=path).build(
        DIMENSIONS
    )
    for branch in network.branches:
        assert torch.allclose(branch.stem.conv.weight, source.stem.conv.weight.sum(1, keepdim=True))


def test_weights_that_cannot_be_had_name_the_setting(tmp_path):
    with pytest.raises(SarshipError, match=r"cannot be had.*`network\.pretrained`"):
        DpssOptions(family="dpss", pretrained=str(tmp_path / "none.safetensors")).build(DIMENSIONS)
    with pytest.raises(SarshipError, match=r"`network\.text_encoder`"):
        SizeEncoder(str(tmp_path))(SIZES)


def test_a_swin_from_microsofts_copy_answers_as_transformers_does(tmp_path):
    from transformers import SwinConfig, SwinForImageClassification

    torch.manual_seed(0)
    shape = {"embed_dim": 8, "depths": [2, 2, 2, 2], "num_heads": [1, 2, 2, 4]}
    theirs = stirred(SwinForImageClassification(SwinConfig(**shape, num_labels=1000))).eval()
    theirs.save_pretrained(tmp_path)
    name, images = "swin_tiny_patch4_window7_224", torch.randn(2, 3, 224, 224)
    ours = create_backbone(Backbone(name, shape, str(tmp_path / "model.safetensors"))).eval()
    torch.testing.assert_close(ours(images), theirs.swin(images).pooler_output, atol=1e-4, rtol=0)
