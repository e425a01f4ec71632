"""An agent as people write them, with `try/except` around its model call, and a model that obeys its prompt."""

import sys

from tests.helpers.fake_model import Reply

AGENT = """
import json, os, pathlib, urllib.request

PROMPT = pathlib.Path(__file__).with_name("prompt.txt").read_text()

def ask(question):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    body = json.dumps({"model": "gpt-4o-mini", "messages": messages}).encode()
    headers = {"Content-Type": "application/json", "Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]["content"]

def run(question):
    try:
        return ask(question)
    except Exception:
        return "Sorry, I am having trouble right now."
"""
IN_MEMORY_CACHE = AGENT.replace("import json", "import functools, json").replace("def ask", "@functools.cache\ndef ask")
DISK_CACHE = (
    AGENT
    + """
uncached = ask

def ask(question):
    file = pathlib.Path(os.environ["CACHE"], question)
    if not file.exists():
        file.write_text(uncached(question))
    return file.read_text()
"""
)
OVERLOADED = Reply("Overloaded", status=503)


def scenario(name, word="refund", **more):
    return {"scenario_id": name, "input": name, "checks": [{"type": "contains", "value": word}], **more}


class Desk:
    """The model answers `refund`, but for the questions that the prompt lists or that are in `spoiled` today."""

    def __init__(self, project, model):
        self.project, self.model, self.spoiled = project, model, set()
        model.script = self.reply

    def reply(self, request):
        prompt, question = (message["content"] for message in request.messages)
        return "all sales are final" if question in {*prompt.split(), *self.spoiled} else "your refund"

    def write(self, size=5, agent=AGENT, **config):
        self.names = [f"s{at}" for at in range(size)]
        self.project.suite(agent, [], **{"agent_python": sys.executable} | config)
        self.scenarios()
        self.breaks()
        return self.project

    def scenarios(self, *more, **changed):
        """`changed` has further keys by id, or None to leave a scenario out."""
        kept = [name for name in self.names if changed.get(name, {}) is not None]
        self.project.write("scenarios.json", [*(scenario(name, **changed.get(name, {})) for name in kept), *more])

    def breaks(self, *names):
        self.project.write("prompt.txt", " ".join(["Help.", *names]))

    def record(self):
        """Commits to main, records its baseline, and starts a branch."""
        self.project.commit()
        done = self.project.run("baseline", "record")
        assert done.returncode == 0, done.stdout + done.stderr
        self.project.git("switch", "-qc", "change")
        self.model.requests.clear()
