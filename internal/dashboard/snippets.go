package dashboard

import (
	"fmt"

	"perch/internal/local"
)

// snippet is something to paste elsewhere. None holds a secret.
type snippet struct{ Title, Language, Text string }

func modelSnippets(model local.Status) []snippet {
	imports, key, header := "", `"unused"`, ""
	if model.NeedsKey {
		imports = "import os\n"
		key = `os.environ["PERCH_API_KEY"]`
		header = "\n" + `  -H "Authorization: Bearer $PERCH_API_KEY" \`
	}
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
