"""The workflow for each kind of task that has one."""

from mdfleet.workflows.comparison.workflow import ComparisonWorkflow
from mdfleet.workflows.driver import Workflows
from mdfleet.workflows.experiment.workflow import ExperimentWorkflow
from mdfleet.workflows.spec.workflow import SpecWorkflow

WORKFLOWS: Workflows = {"comparison": ComparisonWorkflow, "experiment": ExperimentWorkflow, "spec": SpecWorkflow}
