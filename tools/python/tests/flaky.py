"""An estimator whose Spark tasks fail once, after they have learned. Executors import it."""

from pathlib import Path

from pyspark import TaskContext

import pairnet


class Flaky(pairnet.PairNetClassifier):
    def partial_fit(self, *arguments):
        super().partial_fit(*arguments)
        task = TaskContext.get()
        if task.partitionId() == 1 and task.attemptNumber() == 0:
            Path(task.getLocalProperty("flaky.witness")).touch()
            raise RuntimeError("the first attempt fails")
        return self
