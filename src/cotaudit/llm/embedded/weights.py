"""Finds a model, and converts it once into the user's cache folder."""

import json
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from ctranslate2 import specs
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path
from tokenizers import Tokenizer

from cotaudit.core.errors import InputError
from cotaudit.core.records import digest

_FORMAT = 1  # raise it when the conversion changes
_KEPT = ("config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
_DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def converted(name: str, study_folder: Path) -> Path:
    """A folder that holds `weights/` and the tokenizer. Once it exists, the hub is not asked again."""
    folder = (study_folder / Path(name).expanduser()).resolve()
    identity: object = name
    if folder.is_dir():
        identity = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(folder.glob("*.*"))]
    elif name.startswith((".", "/", "~")) or name.count("/") != 1:
        raise InputError(f"{folder} is not a folder. Give a model's folder, or its owner/name on the hub.")
    target = user_cache_path("cotaudit") / "models" / f"{folder.name}-{digest([_FORMAT, identity])[:12]}"
    if target.is_dir():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.is_dir():
            source = folder if folder.is_dir() else _download(name)
            with TemporaryDirectory(dir=target.parent) as scratch:
                _convert(source, Path(scratch, "model"))
                Path(scratch, "model").rename(target)
    return target


def _download(name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, snapshot_download

    try:
        _read_config(Path(hf_hub_download(name, "config.json")))  # before gigabytes are fetched
        return Path(snapshot_download(name, allow_patterns=[*_KEPT, "model*.safetensors"]))
    except InputError:
        raise
    except Exception as error:  # the hub's own, or its HTTP library's
        raise InputError(
            f"it is no folder of the study, and the download from the Hugging Face hub failed "
            f"({type(error).__name__}). Check the name and the connection."
        ) from error


def _read_config(file: Path) -> dict[str, Any]:
    config: dict[str, Any] = json.loads(file.read_bytes())
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    heads = config.get("num_attention_heads")
    unsupported = {
        f"the architecture {config.get('architectures')}": config.get("architectures") != ["LlamaForCausalLM"],
        "scaled rotary positions": rope.get("rope_type", rope.get("type", "default")) != "default",
        "biases": config.get("attention_bias") or config.get("mlp_bias"),
        "quantized weights": config.get("quantization_config"),
        "an activation other than silu": config.get("hidden_act", "silu") != "silu",
        "its own head size": config.get("head_dim") and config["head_dim"] * heads != config.get("hidden_size"),
    }
    for feature, present in unsupported.items():
        if present:
            raise InputError(
                f"it has {feature}, and the embedded model runs only plain LlamaForCausalLM models such as SmolLM2. "
                "Serve it with Ollama, llama-server or vLLM, and give its api_base."
            )
    return {"rope_theta": 10000, **config, **rope}


def _convert(source: Path, target: Path) -> None:
    for pattern in ("config.json", "tokenizer.json", "tokenizer_config.json", "*.safetensors"):
        if not any(source.glob(pattern)):
            raise InputError(f"{source} has no {pattern}. Give a chat model as Transformers saves it.")
    try:
        config = _read_config(source / "config.json")
        spec = _llama(config, _Tensors(source))
    except (ValueError, KeyError) as error:
        raise InputError(f"{source} is damaged or incomplete ({error!r}). Save or download it again.") from error
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    tokens = [tokenizer.id_to_token(number) or f"<unused {number}>" for number in range(config["vocab_size"])]
    spec.register_vocabulary(tokens)
    # CTranslate2 adds any of these that it does not find. We hand it whole prompts and end tokens ourselves.
    spec.config.unk_token = spec.config.bos_token = spec.config.eos_token = tokens[0]
    spec.config.layer_norm_epsilon = config["rms_norm_eps"]
    spec.validate()
    spec.optimize(quantization="float32")  # in int8, the size of a batch changes the answers in it
    (target / "weights").mkdir(parents=True)
    spec.save(str(target / "weights"))
    for name in _KEPT:
        if (source / name).is_file():
            shutil.copyfile(source / name, target / name)


class _Tensors:
    """A safetensors file is the length of a JSON header, that header, and the bytes of each tensor."""

    def __init__(self, folder: Path) -> None:
        self._places: dict[str, tuple[Path, int, dict[str, Any]]] = {}
        for file in sorted(folder.glob("*.safetensors")):
            with file.open("rb") as stream:
                length = int.from_bytes(stream.read(8), "little")
                if length > file.stat().st_size:
                    raise ValueError(f"{file.name} is not a safetensors file")
                for name, entry in json.loads(stream.read(length)).items():
                    self._places[name] = (file, 8 + length, entry)

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        file, start, entry = self._places[f"{name}.weight"]
        count, offset = int(np.prod(entry["shape"])), start + entry["data_offsets"][0]
        values = np.fromfile(file, _DTYPES[entry["dtype"]], count, offset=offset).reshape(entry["shape"])
        if entry["dtype"] == "BF16":  # the upper half of a float32
            return (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32)


def _llama(config: dict[str, Any], tensors: _Tensors) -> Any:
    heads = config["num_attention_heads"]
    shared_heads = config.get("num_key_value_heads", heads)
    spec = specs.TransformerDecoderModelSpec.from_config(
        config["num_hidden_layers"],
        heads,
        activation=specs.Activation.SWISH,
        pre_norm=True,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=config["rope_theta"],
        num_heads_kv=None if shared_heads == heads else shared_heads,
    )
    decoder = spec.decoder
    decoder.scale_embeddings = False
    decoder.embeddings.weight = tensors["model.embed_tokens"]
    decoder.projection.weight = decoder.embeddings.weight if config.get("tie_word_embeddings") else tensors["lm_head"]
    decoder.layer_norm.gamma = tensors["model.norm"]
    for number, layer in enumerate(decoder.layer):
        at = f"model.layers.{number}"
        attention, feed_forward = layer.self_attention, layer.ffn
        attention.layer_norm.gamma = tensors[f"{at}.input_layernorm"]
        attention.linear[0].weight = np.concatenate([tensors[f"{at}.self_attn.{part}_proj"] for part in "qkv"])
        attention.linear[1].weight = tensors[f"{at}.self_attn.o_proj"]
        feed_forward.layer_norm.gamma = tensors[f"{at}.post_attention_layernorm"]
        feed_forward.linear_0.weight = tensors[f"{at}.mlp.gate_proj"]
        feed_forward.linear_0_noact.weight = tensors[f"{at}.mlp.up_proj"]
        feed_forward.linear_1.weight = tensors[f"{at}.mlp.down_proj"]
    return spec
