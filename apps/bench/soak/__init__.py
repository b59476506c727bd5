"""Mixed load on a cluster of processes, while its nodes are killed and frozen.

    PYTHONPATH=apps/bench python3 -m soak --out soak-run

Every answer must equal an undisturbed server's, and what the processes hold must stay flat. It prints a
report, and exits with 1 if either fails.
"""
