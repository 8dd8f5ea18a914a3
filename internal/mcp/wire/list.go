package wire

import "encoding/json"

// List is a kind of thing that a server lists.
type List struct {
	Method string
	// Field of the result holds the entries, each of which is known by its Key.
	Field, Key string
	// Capability is what a server that has such a list declares.
	Capability string
	// Changed is the notification of a change.
	Changed string
}

// The lists.
var (
	Tools     = List{"tools/list", "tools", "name", "tools", ToolsChanged}
	Prompts   = List{"prompts/list", "prompts", "name", "prompts", PromptsChanged}
	Resources = List{"resources/list", "resources", "uri", "resources", ResourcesChanged}
	Templates = List{"resources/templates/list", "resourceTemplates", "uriTemplate", "resources", ResourcesChanged}
)

// ListOf finds the list that a method asks for.
func ListOf(method string) (list List, found bool) {
	for _, list := range []List{Tools, Prompts, Resources, Templates} {
		if list.Method == method {
			return list, true
		}
	}
	return List{}, false
}

// Changing returns the lists of whose changes a server with these capabilities tells. Resources stands for Templates too.
func Changing(capabilities json.RawMessage) (lists []List) {
	for _, list := range []List{Tools, Prompts, Resources} {
		if View(capabilities).Get(list.Capability + ".listChanged").Bool() {
			lists = append(lists, list)
		}
	}
	return lists
}

// Filter is the field by which a "subscriptions/listen" asks for the list's changes.
func (l List) Filter() string { return l.Capability + "ListChanged" }
