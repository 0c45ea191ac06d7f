"""The models: a small member of each family. This runs in PyTorch's environment."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import timm
import torch
import torchvision
import transformers
from torch import nn

VOCABULARY = 1000

#: For images of 64 pixels a side, unless a size follows the name.
TIMM = """
beit_base_patch16_224 botnet26t_256:128 halonet26t:256 lambda_resnet26t bat_resnext26ts:256
gcresnext26ts mobileone_s0 repvgg_a0 cait_xxs24_224 coat_lite_tiny convit_tiny convmixer_768_32
convnext_atto convnextv2_atto crossvit_9_240:240 cs3darknet_focus_s davit_tiny
deit_tiny_distilled_patch16_224 dla46_c dpn48b edgenext_xx_small efficientformer_l1:224
efficientformerv2_s0 tf_efficientnet_b0 efficientnet_cc_b0_4e mixnet_s efficientvit_b0
efficientvit_m0:224 eva02_tiny_patch14_224:56 fasternet_t0 fastvit_t8 focalnet_tiny_srf
gcvit_xxtiny:224 ghostnetv2_100 hgnetv2_b0 hiera_tiny_224 hrnet_w18_small inception_next_atto
inception_v3:96 inception_resnet_v2:96 levit_128s mambaout_femto coatnet_pico_rw_224
maxvit_pico_rw_256 poolformer_s12 caformer_s18 gmlp_ti16_224 mixer_s32_224 resmlp_12_224 lcnet_035
mobilenetv4_conv_small_035 mobilevit_xxs mobilevitv2_050 mvitv2_tiny nest_tiny nextvit_small
nf_regnet_b0 pit_ti_224 pvt_v2_b0 rdnet_tiny repghostnet_050 repvit_m0_9 res2net50_48w_2s
resnest14d ecaresnet26t resnetv2_50d_evos rexnet_100 selecsls42 sequencer2d_s shvit_s1 skresnet18
starnet_s050 swiftformer_xs swin_tiny_patch4_window7_224:112 swinv2_tiny_window8_256:128
tiny_vit_5m_224:224 tnt_s_patch16_224 tresnet_m twins_svt_small visformer_tiny vit_tiny_patch16_224
vit_relpos_small_patch16_224 volo_d1_224 ese_vovnet19b_slim_dw legacy_xception xcit_nano_12_p16_224
"""
TORCHVISION = """
alexnet efficientnet_v2_s googlenet mnasnet0_5 mobilenet_v2 mobilenet_v3_small regnet_y_400mf
resnet18 resnext50_32x4d shufflenet_v2_x0_5 squeezenet1_1 deeplabv3_mobilenet_v3_large
lraspp_mobilenet_v3_large fcn_resnet50
"""
ENCODERS = """
albert bert convbert deberta deberta-v2 distilbert electra esm fnet funnel mobilebert modernbert
mpnet nystromformer roberta roformer squeezebert xlm xlnet clip_text_model
"""
DECODERS = """
bloom codegen cohere falcon gemma2 gemma3_text gpt2 gpt_bigcode gpt_neox gptj lfm2 llama mamba
mixtral mpt olmo2 opt phi phi3 qwen3 rwkv stablelm
"""
TRANSLATORS = "bart m2m_100 t5"
VISION = "clip_vision_model cvt dinov2 glpn segformer siglip_vision_model yolos"
SPEECH = "hubert wav2vec2 wav2vec2-conformer wavlm"

#: What a configuration of `transformers` gets, of the settings that it has.
SMALL: dict[str, Any] = {
    key: value
    for value, keys in [
        (VOCABULARY, "vocab_size"),
        (128, "intermediate_size d_ff d_inner ffn_dim encoder_ffn_dim decoder_ffn_dim hidden_dim"),
        (64, "hidden_size embedding_size d_model attention_hidden_size word_embed_proj_dim"),
        (64, "image_size"),
        (16, "head_dim d_kv d_head patch_size"),
        (8, "rotary_dim"),
        (4, "num_attention_heads encoder_attention_heads decoder_attention_heads"),
        (2, "num_hidden_layers encoder_layers decoder_layers num_decoder_layers"),
        (2, "num_key_value_heads"),
        (1, "pad_token_id"),
        ([32] * 7, "conv_dim"),
        (False, "use_cache"),
    ]
    for key in keys.split()
}
#: Settings for which that is not enough. None keeps the default.
SPECIAL: dict[str, dict[str, Any]] = {
    "cvt": {"depth": [1, 2, 3]},
    "esm": {"position_embedding_type": "rotary", "mask_token_id": 2},
    "funnel": {"block_sizes": [1, 1], "architectures": ["FunnelModel"], "num_hidden_layers": None},
    "gemma3_text": {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 8},
    "glpn": {"num_attention_heads": None},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "segformer": {"num_attention_heads": None},
    "whisper": {"max_source_positions": 32},
    "yolos": {"image_size": [64, 64]},
}


class Served(nn.Module):
    """A network as a function from one tensor to one."""

    def __init__(self, network: nn.Module, call: Callable[[Any, Any], Any] | None = None) -> None:
        super().__init__()
        self.network, self.call = network, call

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.call(self.network, x) if self.call else self.network(x)
        return next(iter(y.values())) if isinstance(y, dict) else y


@dataclass
class Architecture:
    create: Callable[[], Served]
    #: Of one sample, which is of tokens if `is_text`.
    shape: tuple[int, ...]
    is_text: bool = False


def shortened(network: nn.Module) -> nn.Module:
    """Drops each block that repeats the one before it, but for the first two of a sequence."""
    for path, parent in list(network.named_modules()):
        is_chain = isinstance(parent, nn.Sequential) or path.endswith("blocks")
        if is_chain and not isinstance(parent, timm.models.vovnet.SequentialAppendList):
            names, blocks = zip(*parent.named_children(), ("", None), strict=True)
            texts = [repr(block) for block in blocks]
            for place in range(2, len(names) - 1):
                if texts[place] == texts[place - 1]:
                    delattr(parent, names[place])
    return network


def _timm(name: str, size: int) -> Served:
    is_fixed = getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False)
    options = {"img_size": size} if is_fixed else {}
    return Served(shortened(timm.create_model(name, num_classes=100, **options)))


def _torchvision(name: str, call: Callable[[Any, Any], Any] | None = None) -> Served:
    options: dict[str, Any] = {"num_classes": 20}
    if name in torchvision.models.list_models(torchvision.models.optical_flow):
        options = {}
    for tasks in torchvision.models.detection, torchvision.models.segmentation:
        if name in torchvision.models.list_models(tasks):
            options["weights_backbone"] = None
    if name == "googlenet":
        options |= {"aux_logits": False, "init_weights": False}
    return Served(shortened(torchvision.models.get_model(name, **options)), call)


def _transformers(kind: str, auto: Any, call: Callable[[Any, Any], Any] | None = None) -> Served:
    default = transformers.AutoConfig.for_model(kind)
    known = {*default.to_dict(), *default.attribute_map}
    settings = {key: value for key, value in SMALL.items() if key in known} | SPECIAL.get(kind, {})
    settings = {default.attribute_map.get(k, k): v for k, v in settings.items() if v is not None}
    return Served(auto.from_config(type(default)(**settings)), call)


def _detect(network: Any, x: Any) -> Any:
    """Boxes and scores for all anchors, as they are before suppression."""
    return torch.cat(list(network.head(list(network.backbone(x).values())).values()), -1)


def _flow(network: Any, x: Any) -> Any:
    return network(x[:, :3], x[:, 3:], num_flow_updates=2)[-1]


def _translate(network: Any, x: Any) -> Any:
    return network(x, decoder_input_ids=x[:, :8])


def _sweep() -> dict[str, Architecture]:
    found: dict[str, Architecture] = {}

    def add(library: str, names: str, shape: tuple[int, ...], *arguments: Any) -> None:
        create: Any = _torchvision if library == "torchvision" else _transformers
        for name in names.split():
            found[f"{library}/{name}"] = Architecture(
                functools.partial(create, name, *arguments), shape, is_text=shape == text
            )

    for entry in TIMM.split():
        name, _, side = entry.partition(":")
        size = int(side or 64)
        found[f"timm/{name}"] = Architecture(functools.partial(_timm, name, size), (3, size, size))
    image, text, base = (3, 64, 64), (16,), transformers.AutoModel
    add("torchvision", TORCHVISION, image)
    add("torchvision", "ssdlite320_mobilenet_v3_large fcos_resnet50_fpn", (3, 96, 96), _detect)
    add("torchvision", "r2plus1d_18 swin3d_t", (3, 4, 32, 32))
    add("torchvision", "raft_small", (6, 128, 128), _flow)
    add("transformers", ENCODERS, text, base)
    add("transformers", DECODERS, text, transformers.AutoModelForCausalLM)
    add("transformers", TRANSLATORS, text, transformers.AutoModelForSeq2SeqLM, _translate)
    add("transformers", VISION, image, base)
    add("transformers", SPEECH, (4000,), base)
    add("transformers", "whisper", (80, 64), base, lambda network, x: network.encoder(x))
    return found


def _whole() -> dict[str, Architecture]:
    """Those that are timed, at their full depth and on inputs of their usual size."""

    def vision(name: str, size: int = 224) -> Architecture:
        return Architecture(lambda: Served(timm.create_model(name)), (3, size, size))

    def bert_mini() -> Served:
        sizes = {"hidden_size": 256, "intermediate_size": 1024, "num_attention_heads": 4}
        config = transformers.BertConfig(num_hidden_layers=4, **sizes)
        return Served(transformers.BertModel(config))

    names = "resnet18 mobilenetv3_small_100 efficientnet_b0 convnext_atto vit_tiny_patch16_224"
    return {name: vision(name) for name in names.split()} | {
        "mobilevit_xxs": vision("mobilevit_xxs", 256),
        "bert_mini": Architecture(bert_mini, (128,), is_text=True),
    }


SETS = {"sweep": _sweep, "whole": _whole}
