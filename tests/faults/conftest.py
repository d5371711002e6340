"""Ordering and reporting for the fault tests."""


def pytest_collection_modifyitems(items):
    """Start the storm first, because it takes longest and the other tests can run in parallel with it."""
    items.sort(key=lambda item: item.path.name != "test_storm.py")


def pytest_terminal_summary(terminalreporter):
    """Print the figures that tests have given to `record_property`."""
    reports = [*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")]
    for report in sorted(reports, key=lambda report: report.nodeid):
        if report.user_properties:
            figures = "; ".join(f"{name}: {figure}" for name, figure in report.user_properties)
            terminalreporter.write_line(f"{report.head_line}\n    {figures}")
