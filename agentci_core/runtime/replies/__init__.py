"""Parses the replies of models and agent frameworks, streamed or not.

It serves the traffic hooks in the user's interpreter, and AgentCI's own process when an agent answers with a stream.
Read `reader.py` first. `framing` cuts bytes into events, and one `Format` for each protocol reads them into a
`ParsedReply`. To add a format, write that class and list it in `reader.PROVIDERS` or `streams.FORMATS`.
"""


class StreamError(Exception):
    """An agent's stream gave no answer that a check may read. The retry rules tell the two kinds by name."""


class BrokenStream(StreamError):
    """The stream carries an error, or ended too soon. That may be the agent's fault or its provider's."""


class UnreadableStream(StreamError):
    """AgentCI cannot tell what the answer is."""
