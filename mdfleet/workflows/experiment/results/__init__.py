"""The reports, the table and the plot."""
