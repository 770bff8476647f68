"""Loaded into vLLM's worker, to count the images that its vision tower sees."""


class TowerProbe:
    def watch_tower(self):
        self.images_seen = []
        self.get_model().visual.register_forward_hook(lambda _, inputs, __: self.images_seen.append(len(inputs[0])))

    def patches_seen(self):
        return self.images_seen
