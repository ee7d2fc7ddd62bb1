"""Turn Llama or SmolLM3 safetensors into a GGUF file, without torch."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal
from numpy.typing import NDArray

from upliftbench.spec.errors import InputError

_REQUIRED = ("config.json", "tokenizer.json", "tokenizer_config.json")
SETTINGS_FILES = (*_REQUIRED, "chat_template.jinja")

# llama.cpp knows pre-tokenizers by name, and a wrong name garbles prompts without an error.
_PRE_TOKENIZERS = {("Digits", "ByteLevel"): "smollm", ("ByteLevel",): "gpt-2"}
_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3}
_Q4 = gguf.GGMLQuantizationType.Q4_0
_Q8 = gguf.GGMLQuantizationType.Q8_0
_FLOATS = {
    "BF16": gguf.GGMLQuantizationType.BF16,
    "F16": gguf.GGMLQuantizationType.F16,
    "F32": gguf.GGMLQuantizationType.F32,
}

Json = dict[str, Any]


def _read(path: Path) -> Json:
    data: Json = json.loads(path.read_bytes())
    return data


def _is_4_bit(config: Json) -> bool:
    """Return whether the model is stored at 4 bits.

    A CPU's speed goes with the bytes that it reads, and the 3B is too slow at 8 bits.
    """
    return bool(config["model_type"] == "smollm3")


def _pre_tokenizer(tokenizer: Json, config: Json) -> str | None:
    if config["model_type"] == "smollm3":
        return "smaug-bpe"
    whole = tokenizer.get("pre_tokenizer") or {}
    steps = tuple(step.get("type") for step in whole.get("pretokenizers", [whole]))
    return None if tokenizer.get("normalizer") else _PRE_TOKENIZERS.get(steps)


def why_unconvertible(folder: Path) -> str | None:
    """Say why a model cannot be converted, from its settings, before its weights are downloaded."""
    if absent := [name for name in _REQUIRED if not (folder / name).is_file()]:
        return f"it has no {absent[0]}"
    config = _read(folder / "config.json")
    if config.get("model_type") not in _ARCHITECTURES:
        return f"its architecture is {config.get('model_type')}, not llama or smollm3"
    if config.get("rope_scaling") or "rope_parameters" in config:
        return "its RoPE settings are not supported"
    if config.get("quantization_config"):
        return "its weights are quantized already"
    if not _pre_tokenizer(_read(folder / "tokenizer.json"), config):
        return "its tokenizer is not of SmolLM2's or GPT-2's kind"
    if not gguf.SpecialVocab(folder).chat_template:
        return "it has no chat template"
    return None


def write_gguf(folder: Path, weights: list[Path], out: Path) -> None:
    config = _read(folder / "config.json")
    config.setdefault("num_key_value_heads", config["num_attention_heads"])
    writer = gguf.GGUFWriter(out, config["model_type"], use_temp_file=True)
    _add_shape(writer, config)
    _add_vocabulary(writer, folder, config)
    names = gguf.get_tensor_name_map(
        _ARCHITECTURES[config["model_type"]], config["num_hidden_layers"]
    )
    for file in weights:
        with SafetensorsLocal(file) as tensors:
            for name, tensor in tensors.items():
                known = names.get_name(name, try_suffixes=(".weight", ".bias"))
                if not known or tensor.dtype not in _FLOATS:
                    raise InputError(f"cannot convert the tensor {name}; name a GGUF model")
                values = gguf.dequantize(tensor.mmap_bytes(), _FLOATS[tensor.dtype])
                _add_tensor(writer, known, np.asarray(values).reshape(tensor.shape), config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: Any, config: Json) -> None:
    head_size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    kinds = gguf.LlamaFileType
    writer.add_file_type(kinds.MOSTLY_Q4_0 if _is_4_bit(config) else kinds.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config.get("rope_theta", 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_vocabulary(writer: Any, folder: Path, config: Json) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    tokens = [(f"[PAD{index}]", gguf.TokenType.UNUSED) for index in range(config["vocab_size"])]
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_pre_tokenizer(tokenizer, config))
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def _add_tensor(writer: Any, name: str, values: NDArray[np.float32], config: Json) -> None:
    for part, key in ((".attn_q.", "num_attention_heads"), (".attn_k.", "num_key_value_heads")):
        if part in name:
            # Transformers rotates the two halves of a head; llama.cpp rotates neighbouring pairs.
            halves = values.reshape(config[key], 2, -1, *values.shape[1:])
            values = halves.swapaxes(1, 2).reshape(values.shape)
    # The embeddings also give the output, which suffers most from rounding.
    kind = _Q4 if _is_4_bit(config) and name.startswith("blk.") else _Q8
    if values.ndim == 2 and values.shape[1] % gguf.GGML_QUANT_SIZES[kind][0] == 0:
        writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
    else:
        writer.add_tensor(name, values)
