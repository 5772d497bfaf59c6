from .classifier import Classifier as Classifier
from .classifier import create_network as create_network
from .classifier import load_classifier as load_classifier
from .glimpse import GlimpseAgent as GlimpseAgent
from .weights import load_weights as load_weights
