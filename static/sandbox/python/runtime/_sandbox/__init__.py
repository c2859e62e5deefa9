"""What makes the sandbox's CPython behave as on Linux. `startup` is the entry.

Whatever these modules import at their top, every program finds imported. So they keep to built-in modules.
"""
