"""The part of a live session that runs inside IPython. perch itself speaks MCP, and keeps the output."""
