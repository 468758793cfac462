"""A seeded random llama of two layers, whose tokens are characters and which writes only small letters."""

import string

import numpy as np
from gguf import GGUFWriter, LlamaFileType, TokenType

SEED = 104  # gives the test's four tokens a lead of 2 or more in their logits, far beyond rounding
WIDTH, HEAD, INNER, LAYERS = 256, 128, 512, 2
TOKENS = {"<unk>": TokenType.UNKNOWN, "<s>": TokenType.CONTROL, "</s>": TokenType.CONTROL}
TOKENS |= {f"<0x{byte:02X}>": TokenType.BYTE for byte in range(256)}
TOKENS |= dict.fromkeys("\u2581" + string.ascii_lowercase, TokenType.NORMAL)
# Rows, columns and gain.
MATRICES = {
    "attn_q": (WIDTH, WIDTH, 2),
    "attn_k": (HEAD, WIDTH, 1),
    "attn_v": (HEAD, WIDTH, 1),
    "attn_output": (WIDTH, WIDTH, 2),
    "ffn_down": (WIDTH, INNER, 1),
    "ffn_gate": (INNER, WIDTH, 1),
    "ffn_up": (INNER, WIDTH, 1),
}


def tensors():
    random = np.random.RandomState(SEED)

    def matrix(rows, columns, gain):
        return (random.standard_normal((rows, columns)) * gain / columns**0.5).astype(np.float16)

    def norm():
        return random.uniform(0.5, 1.5, WIDTH).astype(np.float32)

    yield "token_embd", matrix(len(TOKENS), WIDTH, 8)
    yield "output", matrix(len(TOKENS), WIDTH, 8) * [[token in string.ascii_lowercase] for token in TOKENS]
    yield "output_norm", norm()
    for layer in range(LAYERS):
        yield from ((f"blk.{layer}.{name}", matrix(*shape)) for name, shape in MATRICES.items())
        yield from ((f"blk.{layer}.{name}_norm", norm()) for name in ("attn", "ffn"))


def write(path):
    writer = GGUFWriter(path, "llama")
    writer.add_file_type(LlamaFileType.MOSTLY_F16)
    writer.add_block_count(LAYERS)
    writer.add_context_length(2048)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(INNER)
    writer.add_head_count(WIDTH // HEAD)
    writer.add_head_count_kv(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(TOKENS))
    writer.add_token_types(list(TOKENS.values()))
    writer.add_add_space_prefix(False)
    for name, values in tensors():
        writer.add_tensor(f"{name}.weight", values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
