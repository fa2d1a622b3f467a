#!/bin/bash
# Fetches GPT-2, and then runs manual.py, whose torchrun gets a network of its own.
set -euo pipefail
here=$(dirname "$0")
if ! hf download --quiet openai-community/gpt2 config.json model.safetensors tokenizer.json tokenizer_config.json; then
    [[ ${CI:-} == true ]] && exit 1
    exit 77
fi
HF_HUB_OFFLINE=1 exec "$here/../../scripts/hosts.sh" run 1 python "$here/manual.py"
