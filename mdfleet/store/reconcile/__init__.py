"""Acting on what people do with the files: drop, edit, answer, move and delete."""
