#!/usr/bin/env bash
# Starts Ollama and llama-server on loopback with a small model, runs a command against them, and
# stops them. The command is the opt-in tests unless you give another.
#
#   benchmarks/real_servers.sh [COMMAND...]
#
# `ollama`, `llama-server`, `curl` and the project's `python` must be on PATH. Install the two
# servers apart: in one conda environment, Ollama loads llama.cpp's libraries and crashes.
set -euo pipefail
cd "$(dirname "$0")/.."

model=${MODEL:-HuggingFaceTB/SmolLM2-135M-Instruct}
llama_port=${LLAMA_PORT:-18080}
work=$(mktemp -d)
servers=()
trap 'kill "${servers[@]}" 2>/dev/null; wait; rm -rf "$work"' EXIT

wait_for() {
    curl --silent --fail --retry 60 --retry-delay 1 --retry-all-errors --output /dev/null "$1" ||
        { tail "$work"/*.log; exit 1; }
}

python - "$model" "$work/import" <<'PYTHON'
import shutil, sys
from huggingface_hub import snapshot_download

files = ["config.json", "model.safetensors", "tokenizer*.json", "special_tokens_map.json"]
shutil.copytree(snapshot_download(sys.argv[1], allow_patterns=files), sys.argv[2])
PYTHON
# One thread each: more spin against each other on a small machine.
printf "FROM .\nPARAMETER num_thread 1\n" >"$work/import/Modelfile"

export OLLAMA_HOST=127.0.0.1:${OLLAMA_PORT:-18434} OLLAMA_MODELS=$work/models OLLAMA_NO_CLOUD=1
HOME=$work ollama serve >"$work/ollama.log" 2>&1 &
servers+=($!)
wait_for "http://$OLLAMA_HOST"
(cd "$work/import" && HOME=$work ollama create small >"$work/import.log" 2>&1)

# The import wrote the weights as GGUF, which llama-server reads too.
weights=$(ls -S "$work"/models/blobs/* | head -n 1)
llama-server --model "$weights" --host 127.0.0.1 --port "$llama_port" --parallel 4 \
    --ctx-size 4096 --threads 1 >"$work/llama.log" 2>&1 &
servers+=($!)
wait_for "http://127.0.0.1:$llama_port/health"

# The model drafts for itself here, so that most tokens come from speculative decoding.
speculative_port=$((llama_port + 1))
llama-server --model "$weights" --model-draft "$weights" --spec-type draft-simple --host 127.0.0.1 \
    --port "$speculative_port" --parallel 1 --ctx-size 1024 --threads 1 --threads-draft 1 \
    >"$work/speculative.log" 2>&1 &
servers+=($!)
wait_for "http://127.0.0.1:$speculative_port/health"

export UQLM_SPECULATIVE_URL=http://127.0.0.1:$speculative_port
export UQLM_OLLAMA_URL=http://$OLLAMA_HOST UQLM_LLAMA_SERVER_URL=http://127.0.0.1:$llama_port
if (($#)); then "$@"; else python -m pytest tests/llm/test_real_servers.py; fi
