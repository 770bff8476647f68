"""The models: their families and markups, token trees, ancestor attention, and the detector."""
