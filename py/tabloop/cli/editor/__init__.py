"""tabloop as an editor's agent, over the Agent Client Protocol (https://agentclientprotocol.com)."""
