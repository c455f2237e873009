//! End-to-end tests, outside suites and the benchmark.
