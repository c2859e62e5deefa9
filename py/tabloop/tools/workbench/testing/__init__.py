"""run_tests: choosing the project's runner, and telling new failures from those that were there before."""
