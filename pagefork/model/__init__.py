"""Token trees, markups, ancestor attention and backbones. Needs only torch and transformers."""
