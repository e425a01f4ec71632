"""Answers questions about a staff handbook, from the passages that ChromaDB finds."""

import sys
from functools import cache
from pathlib import Path

import chromadb
from openai import OpenAI

MODEL = "gpt-6-luna"
EMBEDDING_MODEL = "text-embedding-3-small"
PASSAGES = Path(__file__).with_name("handbook.txt").read_text(encoding="utf-8").strip().split("\n\n")

client = cache(OpenAI)  # made on first use, so that the module loads without a key


def embed(texts: list[str]) -> list[list[float]]:
    return [each.embedding for each in client().embeddings.create(model=EMBEDDING_MODEL, input=texts).data]


@cache
def handbook() -> chromadb.Collection:
    collection = chromadb.EphemeralClient().create_collection(
        "handbook", embedding_function=None, configuration={"hnsw": {"space": "cosine"}}
    )
    collection.add(ids=[f"p{n}" for n in range(len(PASSAGES))], documents=PASSAGES, embeddings=embed(PASSAGES))
    return collection


def answer(question: str) -> str:
    found = handbook().query(query_embeddings=embed([question]), n_results=2)["documents"][0]
    prompt = "Answer from these passages alone. If they do not say, say so.\n\n" + "\n\n".join(found)
    reply = client().chat.completions.create(
        model=MODEL,
        messages=[{"role": "system", "content": prompt}, {"role": "user", "content": question}],
        reasoning_effort="none",
    )
    return reply.choices[0].message.content or ""


if __name__ == "__main__":
    for question in sys.argv[1:]:
        print(answer(question))
