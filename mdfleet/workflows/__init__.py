"""Tasks that take many runs: experiments, specs and comparisons."""
