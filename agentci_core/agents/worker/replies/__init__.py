"""The one reader of replies from models and agent frameworks, streamed or not.

It serves the traffic hooks in the user's interpreter, and AgentCI's own process when an agent answers with a stream.
"""
