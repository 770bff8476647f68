"""The engine that needs only torch and transformers.

`engine` runs the steps. For each, `batching` chooses the streams and finds their pages room in the `pool`. The model
then runs in `plain`, or on a GPU in `graphs`, and `sampling` chooses the next tokens.
"""

from pagefork.serving.engines.local.engine import LocalEngine

__all__ = ["LocalEngine"]
