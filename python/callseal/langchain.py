"""Records a LangChain agent's tool calls: `create_agent(model, tools, middleware=[RecordingMiddleware(recorder)])`."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware

from .langgraph import Recording


class RecordingMiddleware(Recording, AgentMiddleware[Any, Any, Any]):
    """Put it last in the list, so that it sees each retry and the arguments that the tool really gets."""
