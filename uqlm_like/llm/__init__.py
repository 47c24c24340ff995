"""Talking to any LangChain chat model."""
