package wire

import (
	"net/http"
	"testing"
)

func TestAnEditLeavesTheOtherMembersAndTheOriginalAlone(t *testing.T) {
	const text = `{"b":1.0e2,"name":"x","Name":"y","a":9007199254740993}`
	original := ObjectOf([]byte(text))
	edited := original.With("name", "z").Default("a", 0).Default("c", true)
	if got := string(edited.JSON()); got != `{"b":1.0e2,"a":9007199254740993,"name":"z","c":true}` || string(original.JSON()) != text {
		t.Errorf("got %s, and the original is %s", got, original.JSON())
	}
}

func TestHeadersMirrorTheBody(t *testing.T) {
	mirrors, err := Mirrors([]byte(`{"properties":{"at":{"properties":{"region":{"type":"string","x-mcp-header":"Region"}}},"n":{"type":"integer","x-mcp-header":"N"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	call := func(arguments string) Object {
		return ObjectOf([]byte(`{"name":"work","arguments":` + arguments + `}`))
	}
	header := http.Header{}
	SetMirrors(header, CallTool, call(`{"at":{"region":"süd"}}`), mirrors)
	if got := header.Get("Mcp-Name") + " " + header.Get("Mcp-Param-Region"); got != "work =?base64?c8O8ZA==?=" || len(header) != 3 {
		t.Errorf("got %v", header)
	}
	for arguments, matches := range map[string]bool{`{"at":{"region":"süd"}}`: true, `{"at":{"region":"nord"}}`: false, `{}`: false, `{"at":{"region":"süd"},"n":1}`: false} {
		if err := CheckMirrors(header, CallTool, call(arguments), mirrors); HasCode(err, CodeHeaderMismatch) == matches {
			t.Errorf("%s gave %v", arguments, err)
		}
	}
}

func TestASchemaMayMirrorOnlyPlainPropertiesUnderDistinctNames(t *testing.T) {
	for _, properties := range []string{
		`{"a":{"type":"object","x-mcp-header":"A"}}`,
		`{"a":{"type":"string","x-mcp-header":"A B"}}`,
		`{"a":{"items":{"type":"string","x-mcp-header":"A"}}}`,
		`{"a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"}}`,
	} {
		if _, err := Mirrors([]byte(`{"properties":` + properties + `}`)); err == nil {
			t.Errorf("%s was taken", properties)
		}
	}
}
