"""Is installed under the name of each standard module that this build lacks."""

raise ModuleNotFoundError(f"Python has no {__name__} module in the sandbox.", name=__name__)
