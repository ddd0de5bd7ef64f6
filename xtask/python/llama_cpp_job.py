"""Greedy generation with every layer on the GPU, against the package's CPU back end."""

import os
import subprocess

from job import KEPT, TRANSLATED, require
from smollm import write_gguf

MODEL = KEPT / "smollm2-135m-q8_0.gguf"
LONG_PROMPT = "A B C D E F G H I J K L M N O P Q R S T"


def generate(prompt: str, tokens: int, options: str, **environment: str) -> tuple[str, str]:
    """Returns the generated text and the log."""
    command = [str(TRANSLATED / "bin/llama-completion"), "-m", str(MODEL), "-p", prompt]
    command += f"-n {tokens} --temp 0 -no-cnv -c 256 --no-display-prompt {options}".split()
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    require(result.returncode == 0, f"{result.stderr[-4000:]}\nexit code {result.returncode}")
    return result.stdout.strip(), result.stderr


def check(prompt: str, tokens: int, options: str, **environment: str) -> None:
    expected, _ = generate(prompt, tokens, "--device none --no-warmup")
    got, log = generate(prompt, tokens, f"-ngl 99 {options}", **environment)
    print(f"{prompt!r} with {options or 'default options'}: {got!r}, on the CPU {expected!r}")
    require("offloaded 31/31 layers to GPU" in log, "llama.cpp fell back to the CPU")
    require(got == expected != "", "the tokens differ")


if not MODEL.exists():
    write_gguf(MODEL)
# The next letter wins by a wide margin, so rounding cannot change the choice.
check("A B C D E", 4, "--no-warmup -fa off -ub 1", GGML_CUDA_DISABLE_GRAPHS="1")
# Graphs, flash attention and a batch long enough for the matrix kernels.
check(LONG_PROMPT, 4, "")
# Without flash attention, such a batch goes to cuBLAS.
check(LONG_PROMPT, 1, "--no-warmup -fa off")
