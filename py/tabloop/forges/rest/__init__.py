"""The REST dialect that GitHub, Gitea and Gogs share."""
