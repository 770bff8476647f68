"""The parts of `serving.py`: its pages, the systems that it compares, and the replay."""
