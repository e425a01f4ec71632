"""Runs the base commit's agent beside the head's, and says whether its failures may excuse the head's.

Read `base_agent.py` first. The other modules prepare the base's checkout, or look for evidence that it used the head's
code.
"""

from agentci_core.engine.base_commit.base_agent import BaseAgent, BaseUnusable, open_base
from agentci_core.engine.base_commit.worktree import checkout

__all__ = ["BaseAgent", "BaseUnusable", "checkout", "open_base"]
