"""Questions and notices to a phone, and answers back, with no open port."""
