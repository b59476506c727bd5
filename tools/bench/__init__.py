"""The benchmarks. Run each from the root, as in `python3 -m tools.bench.micro.fairness shares`.

micro/ measures Reprise alone, and rivals/ measures it beside other engines, routers and transports.
"""
