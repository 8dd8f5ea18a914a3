version: 1
llm:
  routing: {chat: "script:m"}
  backends:
    script: {http: "${BRAIN}", context: 32768}
mcp:
  servers:
    - {name: s, command: "${SERVER}", args: [mcp], tools: {die: deny}}
    - {name: tracker, url: "${TRACKER}"}
loops:
  - {name: morning, every: 876000h, prompt: "Say good morning.", allow: ["mcp__s__*"]}
search: {embeddings: "off"}
