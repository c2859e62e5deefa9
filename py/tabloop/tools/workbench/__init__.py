"""What works on the run's files as a developer's tools do. A tab downloads this package on first use."""
