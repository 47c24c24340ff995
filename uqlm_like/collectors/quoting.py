"""Putting other people's text into a prompt of ours so that it stays text."""

import json


def quoted(text: str) -> str:
    """One line in quotes, which nothing inside it can close or continue."""
    one_line = json.dumps(text.strip(), ensure_ascii=False)
    # Local models and some servers would read "<|im_end|>" as the end of our turn.
    return one_line.replace("<|", "\\u003c|").replace("</", "<\\/").replace("\u2028", "\\u2028")
