"""The dashboard: pages that the server renders, and the JSON API that the pages and other programs act through."""
