import os

import chromadb
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from pinecone import AsyncPinecone, Pinecone

collection = chromadb.EphemeralClient().create_collection("policies", embedding_function=None)
collection.add(ids=["a", "b"], documents=["Refunds take 5 days.", "We ship on Monday."], embeddings=[[1, 0], [0, 1]])
HOST = os.environ["INDEX_HOST"]


def chroma(messages, **options):
    return str(collection.query(query_embeddings=[[1, 0]], n_results=1, **options)["ids"])


def chroma_finds_nothing(messages):
    return chroma(messages, where_document={"$contains": "absent"})


def chroma_ids_only(messages):
    return chroma(messages, include=[])


def retriever(messages):
    class Policies(BaseRetriever):
        def _get_relevant_documents(self, query):
            [found] = collection.query(query_embeddings=[[1, 0]], n_results=1)["documents"]
            return [Document(text) for text in [*found, "From elsewhere."]]

    return str(len(Policies().invoke("refunds")))


def pinecone(messages):
    return Pinecone("key").Index(host=HOST).query(vector=[1.0, 0.0], top_k=2, include_metadata=True).matches[0].id


async def pinecone_async(messages):
    async with AsyncPinecone("key").IndexAsyncio(host=HOST) as index:
        return (await index.query(vector=[1.0, 0.0], top_k=2, include_metadata=True)).matches[0].id


def pinecone_search(messages):
    found = Pinecone("key").Index(host=HOST).search_records(namespace="n", top_k=1, inputs={"text": "refunds"})
    return found.result.hits[0].id


def looks_nothing_up(messages):
    return "Hi."
