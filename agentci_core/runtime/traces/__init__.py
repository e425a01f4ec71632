"""Reads chat messages and GenAI spans, for both capture in a worker and `agentci ingest`.

Start with `spans.py`, which reads one span. It takes attribute names from the table in `attributes.py`, and message
shapes from `messages.py`. To support a new convention, add its names to that table. A worker imports this package only
when it meets a span or a tool's result. A model's reply as it arrives over HTTP is read by `runtime.replies`.
"""
