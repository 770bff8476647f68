"""Where a detector's first weights come from: COCO's Mask R-CNN, an ImageNet ResNet, or an earlier run."""

from safetensors.torch import load_file
from torch import Tensor
from torchvision.models.detection import MaskRCNN_ResNet50_FPN_Weights

from pagefork.errors import PageforkError
from pagefork.model.card import Detectors, DetectorSpec
from pagefork.model.detector.network import Detector
from pagefork.storage.hub import find_model


def initial_detector(model: str, spec: DetectorSpec) -> Detector:
    """A detector with the named model's weights.

    A layer that those lack, such as a head for new categories, is random.
    """
    detector, given = Detector(spec), _weights(model, spec)
    own = detector.state_dict()
    fitting = {name: weight for name, weight in given.items() if name in own and own[name].shape == weight.shape}
    if not all(name in fitting for name in own if ".body." in name):
        raise PageforkError(f"{model} has no weights of a {spec.backbone}; set backbone to what it is")
    detector.load_state_dict(fitting, strict=False)
    return detector


def _weights(model: str, spec: DetectorSpec) -> dict[str, Tensor]:
    if model == "coco":
        try:
            return from_torchvision(MaskRCNN_ResNet50_FPN_Weights.COCO_V1.get_state_dict(check_hash=True))
        except OSError as error:
            raise PageforkError(f"torchvision's COCO weights could not be downloaded: {error}") from error
    folder = find_model(model)
    if detectors := Detectors.load(folder):
        earlier = next((own for own in detectors if own and own.subject == spec.subject), None)
        if not earlier:
            raise PageforkError(f"{model} has no detector of {spec.subject}")
        weights = load_file(folder / earlier.file)
        is_same = earlier.categories == spec.categories
        return {name: weight for name, weight in weights.items() if is_same or "_predictor." not in name}
    if not (folder / "model.safetensors").is_file():
        raise PageforkError(f"{model} is neither a detector nor a ResNet of timm's: it has no model.safetensors")
    return {f"rcnn.backbone.body.{name}": weight for name, weight in load_file(folder / "model.safetensors").items()}


def from_torchvision(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Renames the weights of torchvision's file.

    It has older names for some layers, which torchvision's model translates.
    """
    from torchvision.models.detection import maskrcnn_resnet50_fpn

    model = maskrcnn_resnet50_fpn(weights=None, weights_backbone=None)
    model.load_state_dict(weights)
    return {f"rcnn.{name}": weight for name, weight in model.state_dict().items()}
