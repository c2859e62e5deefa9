"""install.js appends each of these files to the standard library's file of the same path."""
