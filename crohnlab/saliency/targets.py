"""What a saliency map explains, as a number: a class's index, or one of two codes."""

from crohnlab.data.classes import Classes
from crohnlab.errors import UserError, suggestion
from crohnlab.saliency.methods import ANY_LESION, PREDICTED

LESION_CODE, PREDICTED_CODE = -1, -2


def target_code(target: str, classes: Classes) -> int:
    if target == PREDICTED:
        return PREDICTED_CODE
    if target == ANY_LESION and classes.negative is not None:
        return LESION_CODE
    if (name := classes.find(target)) in classes.names:
        return classes.names.index(name)
    choices = [PREDICTED, *[ANY_LESION] * (classes.negative is not None), *classes.names]
    raise UserError(f"The saliency target '{target}' is not a class. {suggestion(target, choices)}")
