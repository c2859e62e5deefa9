"""Signing in to a remote server: https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization

Every request goes through `bearer`, which needs only `challenge` and `saved` until a token expires.
A sign-in is `discovery`, `registration` and `tokens`, put together in `attempt`.
"""
