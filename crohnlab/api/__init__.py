"""The Python interface, for notebooks and scripts. Each function does what its verb does.

A function raises `crohnlab.errors.UserError` where its verb would exit with 2. Importing this
package loads neither torch nor pandas.
"""

from crohnlab.api.complexity import complexity_fetch, complexity_measure, complexity_rank
from crohnlab.api.data import audit, synthesize
from crohnlab.api.evaluation import evaluate
from crohnlab.api.exams import export, score_cecdai, score_lewis, screen
from crohnlab.api.gaze import gaze_analyze, gaze_import, gaze_masks, gaze_power, gaze_score
from crohnlab.api.mixed_models import mixed
from crohnlab.api.papers import dashboard, table
from crohnlab.api.readers import agreement, labels
from crohnlab.api.reading import ranking_results, ranking_serve, reader_study, review
from crohnlab.api.reports import report
from crohnlab.api.result import Result
from crohnlab.api.saliency import explain, sanity, stability
from crohnlab.api.sweeps import sweep
from crohnlab.api.training import fit, predict

__all__ = [
    "Result",
    "agreement",
    "audit",
    "complexity_fetch",
    "complexity_measure",
    "complexity_rank",
    "dashboard",
    "evaluate",
    "explain",
    "export",
    "fit",
    "gaze_analyze",
    "gaze_import",
    "gaze_masks",
    "gaze_power",
    "gaze_score",
    "labels",
    "mixed",
    "predict",
    "ranking_results",
    "ranking_serve",
    "reader_study",
    "report",
    "review",
    "sanity",
    "score_cecdai",
    "score_lewis",
    "screen",
    "stability",
    "sweep",
    "synthesize",
    "table",
]
