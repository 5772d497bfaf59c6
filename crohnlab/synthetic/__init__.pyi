from .frames import draw_frame as draw_frame
from .study import StudySettings as StudySettings
from .study import synthesize as synthesize
