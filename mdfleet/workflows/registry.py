"""The workflow for each kind of task that has one."""

from collections.abc import Callable, Mapping

from mdfleet.workflows.comparison.workflow import ComparisonWorkflow
from mdfleet.workflows.experiment.workflow import ExperimentWorkflow
from mdfleet.workflows.protocol import Workflow
from mdfleet.workflows.spec.workflow import SpecWorkflow

WORKFLOWS: Mapping[str, Callable[[], Workflow]] = {
    "comparison": ComparisonWorkflow,
    "experiment": ExperimentWorkflow,
    "spec": SpecWorkflow,
}
