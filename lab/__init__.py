"""The simulator, local swarms, baselines, measures, the audit and benchmarks."""
