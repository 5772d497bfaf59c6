"""What a saliency map explains, as a number: a class's index, or one of two codes."""

from crohnlab.data.classes import Classes
from crohnlab.errors import UserError, suggestion
from crohnlab.saliency.methods import ANY_LESION, PREDICTED

LESION_CODE, PREDICTED_CODE = -1, -2


def target_code(target: str, classes: Classes) -> int:
    """The number that stands for `predicted`, `lesion` or a class's name."""
    if target == PREDICTED:
        return PREDICTED_CODE
    if target == ANY_LESION and classes.negative is not None:
        return LESION_CODE
    if (name := classes.find(target)) in classes.names:
        return classes.names.index(name)
    special = [PREDICTED] if classes.negative is None else [PREDICTED, ANY_LESION]
    hint = suggestion(target, [*special, *classes.names])
    raise UserError(f"The saliency target '{target}' is not a class. {hint}")


def target_name(code: int, classes: Classes) -> str:
    """The class that a code stands for once the prediction is known, or `lesion`."""
    return ANY_LESION if code == LESION_CODE else classes.names[code]
