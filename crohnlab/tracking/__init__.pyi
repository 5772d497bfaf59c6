from .dashboard import workspace as workspace
