package dashboard

import (
	"fmt"
	"net/http"
	"os"
	"strconv"

	"perch/internal/clients"
	"perch/internal/host/gateway"
	"perch/internal/local"
	"perch/internal/transport"
)

// snippet is something to paste elsewhere. None holds a secret.
type snippet struct{ Title, Language, Text string }

// gatewayURL keeps the port of a tunnel. The gateway answers to no name but this machine's own.
func (d *Dashboard) gatewayURL(r *http.Request) string {
	port := strconv.Itoa(d.options.Address.Port)
	if address := addressOf(r); transport.IsLoopback(address.Hostname()) && address.Port() != "" {
		port = address.Port()
	}
	return "http://" + transport.Loopback + ":" + port + gateway.Endpoint("", false)
}

type gatewayView struct {
	URL      string
	Clients  []clients.Client
	Snippets []snippet
}

func (d *Dashboard) gateway(v *visit) (screen, error) {
	program, err := os.Executable()
	address := d.gatewayURL(v.Request)
	view := gatewayView{URL: address, Clients: clients.All(), Snippets: []snippet{
		{"Any client, over stdio", "json", fmt.Sprintf(`{
  "mcpServers": {
    "perch": {
      "command": %s,
      "args": ["gateway"],
      "env": {"PERCH_HOME": %s}
    }
  }
}`, strconv.Quote(program), strconv.Quote(string(d.options.Home)))},
		{"Any client, over HTTP", "json", fmt.Sprintf(`{
  "mcpServers": {
    "perch": {
      "type": "http",
      "url": %q,
      "headers": {"Authorization": "Bearer TOKEN"}
    }
  }
}`, address)},
		{"Claude Code, over HTTP", "sh", fmt.Sprintf(`claude mcp add --transport http perch %s \
  --header "Authorization: Bearer $(perch gateway token)"`, address)},
	}}
	return screen{Title: "Gateway", Section: "settings", template: "gateway", data: view}, err
}

func modelSnippets(model local.Status) []snippet {
	key, header := `"unused"`, ""
	if model.NeedsKey {
		key, header = `os.environ["PERCH_API_KEY"]`, "\n"+`  -H "Authorization: Bearer $PERCH_API_KEY" \`
	}
	imports := map[bool]string{true: "import os\n"}[model.NeedsKey]
	return []snippet{
		{"curl", "sh", fmt.Sprintf(`curl %s/chat/completions \%s
  -d '{"messages": [{"role": "user", "content": "Hello"}]}'`, model.URLs.OpenAI, header)},
		{"OpenAI’s SDK", "python", fmt.Sprintf(`%sfrom openai import OpenAI

client = OpenAI(base_url=%q, api_key=%s)
reply = client.chat.completions.create(
    model=%q, messages=[{"role": "user", "content": "Hello"}]
)
print(reply.choices[0].message.content)`, imports, model.URLs.OpenAI, key, model.ModelID)},
		{"Anthropic’s SDK", "python", fmt.Sprintf(`%sfrom anthropic import Anthropic

client = Anthropic(base_url=%q, api_key=%s)
reply = client.messages.create(
    model=%q, max_tokens=512, messages=[{"role": "user", "content": "Hello"}]
)
print(reply.content[0].text)`, imports, model.URLs.Anthropic, key, model.ModelID)},
	}
}
