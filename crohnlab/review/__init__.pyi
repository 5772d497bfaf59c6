from .cohort import Cohort as Cohort
from .enrolment import Enrolment as Enrolment
from .export import export_study as export_study
from .reference import consensus_lesions as consensus_lesions
from .session import Review as Review
