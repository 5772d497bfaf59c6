from .batches import Batch as Batch
from .biased_attention import ReactiveBiasTask as ReactiveBiasTask
from .classification import ClassificationTask as ClassificationTask
from .datamodule import FrameDataModule as FrameDataModule
from .glimpsing import GlimpseTask as GlimpseTask
from .guiding import GuidedTask as GuidedTask
from .saliency_callback import SaliencyCallback as SaliencyCallback
from .segmenting import SegmentationTask as SegmentationTask
