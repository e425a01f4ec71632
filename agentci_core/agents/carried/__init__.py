"""Sees the model calls of programs that are not Python. Their bytes are carried into AgentCI's own process.

`node_server.py` gets them from the preload in `runtime/shim/traffic/`. `gateway.py` points any other program at
loopback, and `forwarding.py` passes its requests on. Both hand each call to `calls.py`, so start there. `programs.py`
prepares a program for all this, and `results.py` adds what was seen to its answer.
"""
