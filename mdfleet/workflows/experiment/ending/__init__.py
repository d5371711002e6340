"""The final measurement and the landing, and what may follow: dropping a gain, or another night."""
