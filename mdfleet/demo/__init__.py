"""`mdfleet demo`: small real projects, with tasks or an experiment, and a scripted agent to work on them."""
