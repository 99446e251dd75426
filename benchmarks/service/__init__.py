"""The running service beside its peers. Needs `wrk`. Run `python -m benchmarks.service`."""
