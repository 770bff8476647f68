"""From marked ink to blocks, and the containers that hold them."""
