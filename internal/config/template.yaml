# perch's settings. Edits take effect from the next message, without a restart.
# Keep secrets out of this file: put NAME=value in .env beside it, and write "${env:NAME}" here.
version: 1

# MCP servers give the model its tools. To add one, remove the "# " before its lines.
mcp:
  servers:
    # - name: files
    #   command: npx
    #   args: [-y, "@modelcontextprotocol/server-filesystem", ~/notes]
    #   approve: auto   # auto asks before a tool that is not read-only; or ask, allow, deny

llm:
  routing:
    chat: local   # the model on this machine; or backend:model, such as work:qwen3-32b
  # backends:
  #   work: {http: "http://gpu-box:8000/v1", api_key_env: WORK_KEY}

# These take effect when the model starts.
local:
  idle_timeout: 30m   # an unused model frees its memory, and wakes on demand; 0 keeps it loaded
  # context: 32768    # in tokens; by default 16384 where that fits

# This takes effect after `perch down`.
dashboard:
  port: 8787   # or the next free one
