from .images import load_image as load_image
from .sheets import Sheet as Sheet
from .sheets import read_sheet as read_sheet
from .sheets import write_csv as write_csv
