"""The context topic: what each run loads before it reads its task, and which text it loads twice."""
