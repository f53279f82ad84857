"""What is to be recognised: one class for each token, or a whole sentence. The rest of the core asks the task."""

from harness.tasks.classes import Classes
from harness.tasks.sentences import Sentences
from harness.tasks.task import Task

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classes, Sentences)}
"""By the name that `--task` and result files use."""


__all__ = ["TASKS", "Classes", "Sentences", "Task"]
