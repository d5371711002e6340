"""What may stop work from landing."""
