"""Architectures from transformers, in small random configurations."""

import copy

import torch
from torch.utils import _pytree as pytree

TEXT = {"vocab_size": 101, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
LAYERS = {"hidden_size": 144, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 160}
ENCODER = TEXT | LAYERS
DECODER = ENCODER | {"num_key_value_heads": 2, "head_dim": 36}
PATCHES = LAYERS | {"image_size": 48, "patch_size": 8}
BOTH_SIDES = {"d_model": 64} | {
    f"{side}_{name}": value
    for side in ("encoder", "decoder")
    for name, value in (("layers", 2), ("attention_heads", 4), ("ffn_dim", 96))
}
RESNET = {"embedding_size": 16, "hidden_sizes": [32, 64, 128, 160], "depths": [1, 2, 1, 1]}
CONVS = {"conv_dim": (32, 32, 32), "conv_stride": (5, 2, 2), "conv_kernel": (10, 3, 2)}
WAVES = LAYERS | CONVS | {"num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 4}
DETECTOR = BOTH_SIDES | {"num_queries": 12}


def backbone(*stages):
    return {"backbone_config": {"model_type": "resnet", **RESNET, "out_indices": list(stages)}}


def tokens():
    mask = torch.ones(2, 19, dtype=torch.int64)
    mask[1, 14:] = 0
    return {"input_ids": torch.randint(3, 100, (2, 19)), "attention_mask": mask}


def pixels(size=48):
    return lambda: {"pixel_values": torch.randn(2, 3, size, size)}


def wave():
    return {"input_values": torch.randn(2, 800)}


def answered(source):
    return lambda: source() | {"decoder_input_ids": torch.randint(3, 100, (2, 7))}


def features(*shape):
    return lambda: {"input_features": torch.randn(2, *shape)}


T5 = TEXT | {"d_model": 64, "d_kv": 16, "d_ff": 96, "num_layers": 2, "num_heads": 4}
ARCHITECTURES = {
    "resnet": ("ForImageClassification", RESNET, pixels(64)),
    "regnet": ("ForImageClassification", RESNET | {"groups_width": 8}, pixels(64)),
    "mobilenet_v1": ("ForImageClassification", {"depth_multiplier": 0.25}, pixels(96)),
    "mobilenet_v2": ("ForImageClassification", {"depth_multiplier": 0.35}, pixels(96)),
    "efficientnet": (
        "ForImageClassification",
        {"width_coefficient": 0.25, "depth_coefficient": 0.3, "hidden_dim": 320},
        pixels(64),
    ),
    "convnextv2": ("ForImageClassification", {"hidden_sizes": [16, 32, 48, 64], "depths": [1, 1, 2, 1]}, pixels(64)),
    "mobilevit": ("ForImageClassification", {"hidden_sizes": [16, 24, 32], "image_size": 64}, pixels(64)),
    "vit": ("ForImageClassification", PATCHES, pixels()),
    "dinov2": ("", PATCHES, pixels(64)),
    "swin": ("", {"embed_dim": 16, "depths": [2, 2], "num_heads": [2, 4], "window_size": 4}, pixels(56)),
    "segformer": ("ForSemanticSegmentation", {"hidden_sizes": [8, 16, 40, 64], "depths": [1] * 4}, pixels(64)),
    "bert": ("ForMaskedLM", ENCODER, tokens),
    "albert": ("", ENCODER, tokens),
    "mpnet": ("", ENCODER, tokens),
    "deberta-v2": ("", ENCODER | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}, tokens),
    "modernbert": ("", ENCODER | {"local_attention": 8, "cls_token_id": 1, "sep_token_id": 2}, tokens),
    "gpt2": ("ForCausalLM", ENCODER, tokens),
    "gpt_neox": ("ForCausalLM", ENCODER | {"hidden_size": 128}, tokens),
    "bloom": ("ForCausalLM", ENCODER, tokens),
    "llama": ("ForCausalLM", DECODER, tokens),
    "qwen3": ("ForCausalLM", DECODER, tokens),
    "gemma2": ("ForCausalLM", DECODER | {"sliding_window": 8}, tokens),
    "mamba": ("ForCausalLM", TEXT | {"hidden_size": 32, "num_hidden_layers": 2, "use_cache": False}, tokens),
    "mixtral": ("ForCausalLM", DECODER | {"num_local_experts": 4}, tokens),
    "qwen2_moe": (
        "ForCausalLM",
        DECODER | {"num_experts": 4, "moe_intermediate_size": 32, "shared_expert_intermediate_size": 48},
        tokens,
    ),
    "switch_transformers": ("ForSeq2SeqLM", T5 | {"num_decoder_layers": 2, "num_experts": 3}, answered(tokens)),
    "t5": ("ForSeq2SeqLM", T5, answered(tokens)),
    "bart": ("ForSeq2SeqLM", TEXT | BOTH_SIDES, answered(tokens)),
    "whisper": (
        "ForSpeechSeq2Seq",
        TEXT | BOTH_SIDES | {"max_source_positions": 20, "decoder_start_token_id": 1},
        answered(features(80, 40)),
    ),
    "wav2vec2": ("ForCTC", WAVES, wave),
    "wav2vec2-conformer": ("", WAVES | {"conv_depthwise_kernel_size": 7}, wave),
    "clip": (
        "",
        {"text_config": ENCODER, "vision_config": PATCHES, "projection_dim": 32},
        lambda: tokens() | pixels()(),
    ),
    "detr": ("ForObjectDetection", DETECTOR | backbone(4), pixels(96)),
    "deformable_detr": ("ForObjectDetection", DETECTOR | backbone(2, 3, 4), pixels(96)),
    "yolos": ("ForObjectDetection", PATCHES | {"image_size": [48, 48], "num_detection_tokens": 5}, pixels(64)),
}


def tensors_of(output):
    """A cache is no container to PyTorch."""
    return [leaf for leaf in pytree.tree_leaves(output) if isinstance(leaf, torch.Tensor)]


def build(name):
    import transformers

    head, settings, inputs = ARCHITECTURES[name]
    config = transformers.AutoConfig.for_model(name, **copy.deepcopy(settings))
    model = getattr(transformers, f"AutoModel{head}").from_config(config).eval()
    # As initialized, biases are zero and norms do nothing, which would hide faults.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.1 if parameter.ndim == 1 else 0.02)
        for norm in model.modules():
            if isinstance(norm, torch.nn.BatchNorm2d):
                norm.momentum = 1.0
                norm.train()
        model(**inputs())
    return model.eval(), inputs
