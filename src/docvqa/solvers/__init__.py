from docvqa.solvers.agent import Agent
from docvqa.solvers.arbiter import Arbiter
from docvqa.solvers.call_actions import ToolCallActions
from docvqa.solvers.code_actions import CodeActions
from docvqa.solvers.command import Command
from docvqa.solvers.contexts import (
    AttachedPdf,
    FirstPages,
    RetrievedPages,
    SearchHits,
    StackedPages,
    WholePages,
)
from docvqa.solvers.direct import Direct
from docvqa.solvers.history import Chat, Digest
from docvqa.solvers.mcp_client import McpClient
from docvqa.solvers.react import React
from docvqa.solvers.wrappers import Ensemble, Verified
from docvqa.solvers.zoom import ZoomSearch

__all__ = [
    "Agent",
    "Arbiter",
    "AttachedPdf",
    "Chat",
    "CodeActions",
    "Command",
    "Digest",
    "Direct",
    "Ensemble",
    "FirstPages",
    "McpClient",
    "React",
    "RetrievedPages",
    "SearchHits",
    "StackedPages",
    "ToolCallActions",
    "Verified",
    "WholePages",
    "ZoomSearch",
]
