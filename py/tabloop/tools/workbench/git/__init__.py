"""`git` over a worktree. HEAD is what the branch has, there is no index, and the output is git's own."""
