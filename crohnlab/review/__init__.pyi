from .cohort import Cohort as Cohort
from .enrolment import Enrolment as Enrolment
from .export import export_study as export_study
from .reader_study import analyse_reader_study as analyse_reader_study
from .reference import consensus_lesions as consensus_lesions
from .session import Review as Review
