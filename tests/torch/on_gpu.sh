#!/bin/bash
# Runs on_gpu.py with this machine's own PyTorch, and installs nothing.
# Usage: on_gpu.sh BUILD_FOLDER
set -euo pipefail
if ! python3 -c 'import torch, numpy, cloudpickle; assert torch.__version__ >= (2, 12)'; then
    echo "skipped: CUDA tensors need a python3 that has PyTorch 2.12 or later, NumPy and cloudpickle"
    exit 0
fi
cmake -B "$1" -S "$(dirname "$0")/../.." --log-level=WARNING -DTUTTI_PYTHON=ON -DPython_EXECUTABLE="$(command -v python3)"
cmake --build "$1" --target tutti_python
PYTHONPATH=$1/python TORCH_EXTENSIONS_DIR=$1/torch_extensions python3 "$(dirname "$0")/on_gpu.py"
