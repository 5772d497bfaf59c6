"""The Python interface, for notebooks and scripts. Each function does what its verb does."""

# TRANSITIONAL
# ruff: noqa: F403
from crohnlab.api.complexity import *
from crohnlab.api.data import *
from crohnlab.api.evaluation import *
from crohnlab.api.exams import *
from crohnlab.api.gaze import *
from crohnlab.api.mixed_models import *
from crohnlab.api.papers import *
from crohnlab.api.readers import *
from crohnlab.api.reading import *
from crohnlab.api.reports import *
from crohnlab.api.saliency import *
from crohnlab.api.sweeps import *
from crohnlab.api.training import *
