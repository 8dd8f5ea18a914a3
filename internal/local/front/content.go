package front

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"perch/internal/local/chat"
)

// loose is a field whose JSON type varies.
type loose struct{ gjson.Result }

func (l *loose) UnmarshalJSON(data []byte) error {
	l.Result = gjson.ParseBytes(data)
	return nil
}

// strings reads a string, or an array of them.
func (l loose) strings() (list []string) {
	for _, item := range l.Array() {
		list = append(list, item.String())
	}
	return list
}

// or returns the field's JSON, or fallback if it was left out.
func (l loose) or(fallback string) json.RawMessage {
	if l.Type == gjson.Null {
		return json.RawMessage(fallback)
	}
	return json.RawMessage(l.Raw)
}

func (l loose) isFalse() bool { return l.Type == gjson.False }

func raw(value gjson.Result) json.RawMessage {
	if !value.IsObject() {
		return nil
	}
	return json.RawMessage(value.Raw)
}

// readContent makes a message of content that is a string, or parts of any of the APIs.
func readContent(role string, content gjson.Result) (chat.Message, error) {
	message := chat.Message{Role: role}
	for _, part := range content.Array() {
		if err := addPart(&message, part); err != nil {
			return message, err
		}
	}
	return message, nil
}

func addPart(message *chat.Message, part gjson.Result) error {
	switch kind := part.Get("type").Str; {
	case part.Type == gjson.String, kind == "text", kind == "input_text", kind == "output_text", kind == "refusal":
		if message.Text != "" {
			message.Text += "\n"
		}
		message.Text += cmp.Or(part.Str, part.Get("text").Str, part.Get("refusal").Str)
	case kind == "image" && part.Get("source.type").Str == "base64":
		message.Images = append(message.Images, chat.Image{MediaType: part.Get("source.media_type").Str, Base64: part.Get("source.data").Str})
	case kind == "image", kind == "image_url", kind == "input_image":
		inline, isInline := strings.CutPrefix(cmp.Or(part.Get("image_url.url").Str, part.Get("image_url").Str), "data:")
		mediaType, data, isBase64 := strings.Cut(inline, ";base64,")
		if !isInline || !isBase64 {
			return chat.Invalid("perch fetches no image; send it in the request, as base64")
		}
		message.Images = append(message.Images, chat.Image{MediaType: mediaType, Base64: data})
	default:
		return chat.Invalid("content of the type %q is not supported; send text or images", kind)
	}
	return nil
}

// readFormat returns the schema of a response format, or nil for free text.
func readFormat(format gjson.Result) json.RawMessage {
	if kind := format.Get("type").Str; kind != "json_schema" && kind != "json_object" {
		return nil
	}
	for _, path := range []string{"json_schema.schema", "schema"} {
		if schema := raw(format.Get(path)); schema != nil {
			return schema
		}
	}
	return json.RawMessage(`{"type":"object"}`)
}
