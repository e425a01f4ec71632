"""The one reader of replies from models and agent frameworks, streamed or not.

It serves the traffic hooks in the user's interpreter, and AgentCI's own process when an agent answers with a stream.
"""


class StreamError(Exception):
    """An agent's stream gave no answer that a check may read. `refusals.py` tells the two kinds by name."""


class BrokenStream(StreamError):
    """The stream carries an error, or ended too soon. That may be the agent's fault or its provider's."""


class UnreadableStream(StreamError):
    """AgentCI cannot tell what the answer is."""
