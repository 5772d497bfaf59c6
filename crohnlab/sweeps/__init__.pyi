from .grid import Job as Job
from .grid import Sweep as Sweep
from .grid import load_sweep as load_sweep
from .resources import Resources as Resources
