"""Calls and reasoning that a model wrote into its text, where no server took them out. Imported on use."""
