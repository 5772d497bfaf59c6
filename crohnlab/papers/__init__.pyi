from .catalogue import TABLES as TABLES
