"""Groups a page's marked ink into blocks, and finds the containers that hold them."""
