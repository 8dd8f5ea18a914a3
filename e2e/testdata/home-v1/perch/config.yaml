version: 1
llm:
  backends:
    script: {http: "${BRAIN}"}
mcp:
  servers:
    - {name: s, command: "${env:SERVER}", args: [mcp]}
