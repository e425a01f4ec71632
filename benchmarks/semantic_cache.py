"""How often the semantic cache would reuse a judgement wrongly, with a real embedding model.

    uv run --no-project -p .venv --with onnxruntime,tokenizers,huggingface_hub \\
        python -m benchmarks.semantic_cache DATA_FOLDER

DATA_FOLDER holds judged/llmbar.jsonl. The model is downloaded from Hugging Face.
"""

import asyncio
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import cast

import yaml

from agentci_core.llm.models import Models
from agentci_core.model.judges import Judges, ModelRef
from agentci_core.scoring.judges.similarity import cosine, embed_whole, numbers_and_negations
from tests.simulation.recorded import llmbar

MODEL = ModelRef(model="Xenova/all-MiniLM-L6-v2")
SIMILARITIES = (0.95, 0.97, Judges().semantic_cache_similarity)


class MiniLM:
    """Mean pooling over the first 256 tokens, as sentence-transformers does for this model."""

    def __init__(self) -> None:
        download = import_module("huggingface_hub").hf_hub_download
        self.tokenizer = import_module("tokenizers").Tokenizer.from_file(download(MODEL.model, "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(256)
        self.session = import_module("onnxruntime").InferenceSession(download(MODEL.model, "onnx/model.onnx"))

    async def embed(self, model: ModelRef, texts: Sequence[str]) -> list[list[float]]:
        feeds = (
            {"input_ids": [tokens.ids], "attention_mask": [tokens.attention_mask], "token_type_ids": [tokens.type_ids]}
            for tokens in self.tokenizer.encode_batch(texts)
        )
        return [self.session.run(None, feed)[0][0].mean(axis=0).tolist() for feed in feeds]


def edited_pairs() -> dict[str, list[tuple[str, str]]]:
    written = yaml.safe_load(Path(__file__).with_name("semantic_cache_edits.yml").read_text(encoding="utf-8"))
    answers, kinds = written["answers"], written["edits"]
    assert all(old in answers[name] for edits in kinds.values() for name, old, _ in edits)
    return {
        f"Edit: {kind}": [(answers[name], answers[name].replace(old, new, 1)) for name, old, new in edits]
        for kind, edits in kinds.items()
    }


async def main(data: Path) -> None:
    rows = llmbar(data)
    sets = {"LLMBar: the better and the worse output": [(row["output_1"], row["output_2"]) for row in rows]}
    sets |= edited_pairs()
    models = cast(Models, MiniLM())

    print("Pairs reused, without the guards / with them")
    print("| Pairs | Count |", " | ".join(f"at {similarity}" for similarity in SIMILARITIES), "|")
    print("| --- | --- |" + " --- |" * len(SIMILARITIES))
    for name, pairs in sets.items():
        measured = [
            (
                cosine(await embed_whole(models, MODEL, first), await embed_whole(models, MODEL, second)),
                numbers_and_negations(first) == numbers_and_negations(second),
            )
            for first, second in pairs
            if first.strip() and second.strip()
        ]
        near = [[unchanged for value, unchanged in measured if value >= similarity] for similarity in SIMILARITIES]
        print(f"| {name} | {len(measured)} |", " | ".join(f"{len(hits)} / {sum(hits)}" for hits in near), "|")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
