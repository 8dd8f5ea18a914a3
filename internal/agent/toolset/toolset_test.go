package toolset_test

import (
	"fmt"
	"testing"

	"perch/internal/agent/toolset"
	"perch/internal/llm"
	"perch/internal/tool"
)

func listing(names ...[2]string) (l tool.Listing) {
	for _, name := range names {
		l.Tools = append(l.Tools, tool.Info{Name: "mcp__" + name[0] + "__" + name[1], Server: name[0], ServerKey: name[0], Tool: name[1]})
	}
	return l
}

func offered(set *toolset.Set, hasCut bool) string {
	var names []string
	for _, t := range set.Offered(hasCut) {
		names = append(names, t.Name)
	}
	return fmt.Sprint(names)
}

func TestALooseNameMeansOneToolOrNone(t *testing.T) {
	set := toolset.New(llm.Profile{}, listing([2]string{"a", "read"}, [2]string{"b", "read"}, [2]string{"b", "write"}, [2]string{"b", "call_tool"}))
	for name, want := range map[string]string{
		"mcp__a__read": "mcp__a__read", "b__read": "mcp__b__read", "write": "mcp__b__write", "mcp__b__write(path, text?)": "mcp__b__write",
		"read": "", "": "", "erase": "", toolset.CallTool: "",
	} {
		if got, found := set.Find(name); got.Name != want || found != (want != "") {
			t.Errorf("%q means %q, want %q", name, got.Name, want)
		}
	}
}

func TestTheOfferShrinksAndNoToolGoesOutOfReach(t *testing.T) {
	set := toolset.New(llm.Profile{}, listing([2]string{"s", "a"}, [2]string{"s", "b"}))
	got := []string{offered(set, false), offered(set, true)}
	set.Withhold("mcp__s__a")
	got = append(got, offered(set, false))
	set.Defer()
	got = append(got, offered(set, false), offered(set, true))
	const want = "[[mcp__s__a mcp__s__b] [mcp__s__a mcp__s__b read_result] [mcp__s__b search_tools call_tool] " +
		"[search_tools call_tool read_result] [search_tools call_tool read_result]]"
	if fmt.Sprint(got) != want {
		t.Errorf("got %s", got)
	}
}
