"""Converts datasets and the suites of other tools into scenarios, for `agentci import`.

Read `formats` first, then `conversion`. To add a format, write a module with `convert(conversion, path)`, and add it to
`FORMATS` and to the detection in `formats`.
"""
