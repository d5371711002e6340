"""A second opinion: another agent reviews a task's work before it lands."""
