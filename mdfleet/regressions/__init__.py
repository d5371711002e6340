"""`mdfleet bisect`: from a failing command to the commit that broke it, and to that commit's task."""
