"""uqlm's default scores for the rows on standard input. This runs in uqlm's environment.

    python uqlm_scores.py NLI_FOLDER KEPT_FILE

Each row's scores are appended to KEPT_FILE as they are made, so a run that is stopped loses little.
"""

import json
import sys
from pathlib import Path

import torch
from uqlm import BlackBoxUQ

SCORERS = ["semantic_negentropy", "noncontradiction", "exact_match", "cosine_sim"]


def main(model, kept):
    # The labels are about the given answer, which `use_best` would swap for another.
    uq = BlackBoxUQ(scorers=SCORERS, nli_model_name=model, device="cpu", use_best=False)
    if torch.cpu._is_avx512_bf16_supported():  # as ours does there; these scores are not timed
        uq.scorer_objects["consistency"].nli.model.bfloat16()
    with Path(kept).open("a", encoding="utf-8") as file:
        for key, (response, samples) in json.load(sys.stdin).items():
            found = uq.score([response], [samples], show_progress_bars=False).data
            scores = {name: float(found[name][0]) for name in SCORERS}
            print(json.dumps({"key": key, "scores": scores}), file=file, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
