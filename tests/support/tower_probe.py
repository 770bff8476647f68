"""Loaded into vLLM's worker, to count the patches or the tiles that its vision tower sees."""


class TowerProbe:
    def watch_tower(self):
        self.images_seen = []
        model = self.get_model()
        tower = model.visual if hasattr(model, "visual") else model.model.vision_model
        tower.register_forward_hook(
            lambda _, inputs, named, __: self.images_seen.append(len(inputs[0] if inputs else named["pixel_values"])),
            with_kwargs=True,
        )

    def patches_seen(self):
        return self.images_seen
