"""OmniDocBench's end-to-end scores."""
