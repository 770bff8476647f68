"""The HTTP service on Ray Serve: one gateway that reads files, and replicas that each hold the model."""
