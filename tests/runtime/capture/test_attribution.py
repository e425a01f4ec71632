"""Whose call was it? These agents post with httpx itself, which is what the SDKs do."""

import textwrap

from agentci_core.llm.ledger import Ledger
from tests.agents.driving import ask, configure
from tests.helpers.fake_model import Reply
from tests.runtime.capture.playing import calls, play

POSTING = """
import asyncio, contextvars, os, queue, sys, threading, httpx
from concurrent.futures import Future, ThreadPoolExecutor

client, shared = httpx.Client(base_url=os.environ["OPENAI_BASE_URL"]), ThreadPoolExecutor(3)

def post(text):
    body = {"model": "gpt-4o-mini", "tools": [{}], "messages": [{"role": "user", "content": str(text)}]}
    return client.post("/chat/completions", json=body).text

def in_thread(work, *args):
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread
"""


def agent(code):
    return POSTING + textwrap.dedent(code)


def orders(answer):
    return None if answer.tool_calls is None else [call.arguments["order_id"] for call in answer.tool_calls]


async def test_threads_executors_and_tasks_credit_their_own_trial(project, shop_model, patient_pool):
    code = agent("""
        mine, everyone = contextvars.ContextVar("mine", default="unset"), asyncio.Barrier(8)

        async def run(question):
            mine.set("set")
            await everyone.wait()
            loop = asyncio.get_running_loop()
            await loop.run_in_executor(shared, post, question)
            await asyncio.create_task(asyncio.to_thread(post, question))
            await asyncio.to_thread(in_thread(lambda: in_thread(post, question).join()).join)
            await everyone.wait()
            return await loop.run_in_executor(shared, mine.get)
    """)

    answers = await ask(configure(project, code, concurrency=8), *map(str, range(8)))

    assert [(a.output, orders(a), a.input_tokens) for a in answers] == [("unset", [n] * 3, 300) for n in range(8)]


async def test_a_consumer_that_serves_several_trials_leaves_their_calls_unknown(project, shop_model, patient_pool):
    code = agent("""
        jobs, consumers, everyone = queue.Queue(), [], asyncio.Barrier(3)

        def consume():
            while True:
                text, done = jobs.get()
                done.set_result(post(text))

        async def run(question):
            consumers[:] = consumers or [in_thread(consume)]
            await everyone.wait()
            jobs.put((question, done := Future()))
            await asyncio.wrap_future(done)
            await everyone.wait()
            return "done"
    """)

    answers = await ask(configure(project, code, concurrency=3), "1", "2", "3")

    assert [(answer.output, orders(answer), answer.cost_usd) for answer in answers] == [("done", None, None)] * 3


async def test_what_an_earlier_trial_left_running_is_not_credited_to_the_next(project, shop_model):
    code = agent("""
        def late(go, done):
            go.wait()
            done.set_result(post(1))

        def leave(start):
            global waiting
            start(late, *(waiting := (threading.Event(), Future())))
            return "left"

        def release(messages):
            waiting[0].set()
            waiting[1].result()
            return post(2)

        leaves_a_job = lambda messages: leave(shared.submit)
        leaves_a_thread = lambda messages: leave(in_thread)
        after_job = after_thread = from_import = release
        in_thread(late, *(waiting := (threading.Event(), Future())))
    """)
    ledger = Ledger(None)

    names = ("from_import", "leaves_a_job", "after_job", "leaves_a_thread", "after_thread")
    answers = await play(project, code, *names, ledger=ledger)

    assert [orders(answer) for answer in answers.values()] == [[1, 2], None, [2], None, None]
    assert "`isolate: true`" in ledger.notes[0]


async def test_a_library_that_has_changed_is_skipped_with_a_note_and_none_is_imported(project, fake_model):
    project.write("chromadb.py", "__version__ = '9.0'")
    fake_model.replies(Reply(body={"choices": [7]}))
    code = agent("""
        import chromadb
        odd_reply = post
        imported = lambda messages: str({"openai", "langchain_core", "opentelemetry"} & set(sys.modules))
        loader = lambda messages: type(chromadb.__spec__.loader).__name__
    """)
    ledger = Ledger(None)

    answers = await play(project, code, "odd_reply", "imported", "loader", ledger=ledger)

    assert [answer.output for answer in answers.values()] == ['{"choices": [7]}', "set()", "SourceFileLoader"]
    assert calls(answers["odd_reply"]) is None
    assert [note.partition(" are not captured")[0] for note in ledger.notes] == [
        "Calls through the model's SDK",
        "Calls through chromadb 9.0",
    ]
