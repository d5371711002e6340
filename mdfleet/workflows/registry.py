"""The workflow for each kind of task that has one. Each is imported when it is first needed."""

import pkgutil

from mdfleet.workflows.protocol import Workflow

_WORKFLOWS = {
    "comparison": "mdfleet.workflows.comparison.workflow:ComparisonWorkflow",
    "experiment": "mdfleet.workflows.experiment.workflow:ExperimentWorkflow",
    "spec": "mdfleet.workflows.spec.workflow:SpecWorkflow",
}


def create_workflow(kind: str) -> Workflow:
    workflow: Workflow = pkgutil.resolve_name(_WORKFLOWS[kind])()
    return workflow
