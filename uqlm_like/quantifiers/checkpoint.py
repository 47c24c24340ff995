"""The checkpoint's public names."""

from uqlm_like.engine.checkpoint_file import Checkpoint, CheckpointMismatch

__all__ = ["Checkpoint", "CheckpointMismatch"]
