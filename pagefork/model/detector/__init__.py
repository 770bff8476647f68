"""DocParser's detector, a Mask R-CNN, and the weights that its training starts from."""
