"""Everything about GitHub that the Action, the App and the command line share.

Start with `rest`, the client that the other modules use. `events` parses payloads, `triggers` decides whether a change
needs a run, and `comments`, `report_comment` and `checks` show the result. `dispatch` holds the messages between the
App and the Action.
"""
