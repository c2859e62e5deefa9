"""What the sandbox has Python run, beside the job's own code."""
