package dashboard

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/approval/form"
	"perch/internal/host"
	"perch/internal/mcp/wire"
	"perch/internal/tool"
)

// anyJSON is the kind of a field that no simpler control can hold.
const anyJSON form.Kind = "json"

type toolForm struct {
	host.Tool
	Fields []form.Field
	Schema string
}

func (d *Dashboard) toolForm(r *http.Request) (toolForm, error) {
	tool, err := d.toolOf(r)
	return toolForm{Tool: tool, Fields: fieldsOf(tool.InputSchema), Schema: indentJSON(string(tool.InputSchema))}, err
}

// fieldsOf has a field for each of a tool's arguments: an elicitation's where one fits, and else a box for JSON.
func fieldsOf(schema json.RawMessage) (fields []form.Field) {
	required := gjson.GetBytes(schema, "required").Array()
	for name, property := range gjson.GetBytes(schema, "properties").ForEach {
		field := form.Field{Name: name.Str, Kind: anyJSON, Description: property.Get("description").Str}
		alone, err := form.Parse(fmt.Appendf(nil, `{"requestedSchema":{"properties":{%s:%s}}}`, name.Raw, property.Raw))
		typed := property.Get("type").Exists() || property.Get("anyOf.0.type").Exists()
		if err == nil && typed && len(alone.Fields) == 1 && (alone.Fields[0].Kind != form.Several || len(alone.Fields[0].Choices) > 0) {
			field = alone.Fields[0]
		}
		field.Title = name.Str
		field.Required = slices.ContainsFunc(required, func(r gjson.Result) bool { return r.Str == name.Str })
		fields = append(fields, field)
	}
	return fields
}

// argumentsFrom makes a call's arguments of what was typed into fields, or of whole if that is filled in.
func argumentsFrom(fields []form.Field, values form.Values, whole string) (json.RawMessage, error) {
	if whole != "" {
		if !json.Valid([]byte(whole)) || whole[0] != '{' {
			return nil, errors.New("the arguments are not a JSON object, such as `{\"path\": \"a.txt\"}`")
		}
		return wire.Compact([]byte(whole)), nil
	}
	arguments := map[string]any{}
	for _, field := range fields {
		value, err := field.Read(values[field.Name])
		if text, isText := value.(string); isText && field.Kind == anyJSON {
			value = json.RawMessage(text)
			if !json.Valid([]byte(text)) {
				err = fmt.Errorf("`%s` must be JSON, such as `[\"a\", \"b\"]` or `{\"key\": 1}`", field.Name)
			}
		}
		if err != nil {
			return nil, err
		}
		if value != nil {
			arguments[field.Name] = value
		}
	}
	return json.Marshal(arguments)
}

// shownResult bounds the bytes of a tried tool's result.
const shownResult = 256 << 10

type triedTool struct {
	tool.Result
	Took     time.Duration
	Language string
	Cut      int64
}

func (d *Dashboard) tryTool(r *http.Request) (outcome, error) {
	tool, err := d.toolOf(r)
	if err != nil {
		return outcome{}, err
	}
	arguments, err := argumentsFrom(fieldsOf(tool.InputSchema), valuesOf(r), field(r, "whole"))
	if err != nil {
		return outcome{}, err
	}
	began := time.Now()
	result, err := d.options.Host.Call(r.Context(), tool.Name, arguments, d.byHand())
	tried := triedTool{Result: result, Took: time.Since(began)}
	tried.Cut = int64(len(result.Text) - shownResult)
	if tried.Cut > 0 {
		tried.Text = strings.ToValidUTF8(result.Text[:shownResult], "")
	} else if json.Valid([]byte(result.Text)) {
		tried.Text = indentJSON(result.Text)
		tried.Language = "json"
	}
	return outcome{Result: render("tried-tool", tried)}, err
}

func (d *Dashboard) byHand() tool.Caller {
	return tool.Caller{Name: "dashboard, tried by hand", Ask: d.options.Questions.AskOwnCall}
}
