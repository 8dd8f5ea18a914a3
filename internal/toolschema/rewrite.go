package toolschema

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"perch/internal/plain"

	"github.com/tidwall/gjson"
)

const (
	// largestBound is the greatest length that the engines' grammars spell out cheaply.
	largestBound = 64
	maxDepth     = 24
	// inlinableBytes bounds how much is inlined, since nested references grow exponentially.
	inlinableBytes = 128 << 10
)

type rewriter struct {
	root      gjson.Result
	simple    bool
	inlinable int
	following []string // These references are being inlined.
}

func rewrite(schema json.RawMessage, simple bool) object {
	r := rewriter{root: gjson.ParseBytes(schema), simple: simple, inlinable: inlinableBytes}
	return r.schema(r.root, 0)
}

// schema rewrites one schema. A value that is not an object, such as true, becomes the schema that accepts anything.
func (r *rewriter) schema(given gjson.Result, depth int) (schema object) {
	if !given.IsObject() || depth > maxDepth {
		return nil
	}
	if ref := given.Get("$ref").Str; ref != "" {
		schema = r.inline(ref, depth)
	}
	var notes []string
	for key, value := range given.ForEach {
		if note := r.note(key.Str, value); note != "" {
			notes = append(notes, note)
		} else if text := r.keyword(key.Str, value, given, depth); text != "" {
			schema = schema.with(key.Str, text)
		}
	}
	schema = r.normalizeType(schema.withRequired(names(schema.get("required"))))
	for _, note := range notes {
		schema = schema.withNote(note)
	}
	return schema
}

// note describes a constraint that must move into the description, or returns "".
func (r *rewriter) note(keyword string, value gjson.Result) string {
	switch keyword {
	case "pattern":
		// llama.cpp refuses a whole request over one pattern without anchors.
		if anchored := strings.HasPrefix(value.Str, "^") && strings.HasSuffix(value.Str, "$"); value.Str != "" && (r.simple || !anchored) {
			return "Matches /" + value.Str + "/."
		}
	case "minLength", "maxLength", "minItems", "maxItems":
		if r.simple && value.Num > largestBound {
			return keyword + ": " + value.Raw + "."
		}
	}
	return ""
}

// keyword returns the JSON of a keyword's value, or "" if it is to be left out.
func (r *rewriter) keyword(name string, value, parent gjson.Result, depth int) string {
	sub := func(child gjson.Result) string { return r.schema(child, depth+1).String() }
	var keep bool
	switch name {
	case "type", "const", "default":
		keep = true
	case "description":
		keep = value.Type == gjson.String
	case "required", "enum":
		keep = value.IsArray() && value.Get("0").Exists()
	case "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems":
		keep = value.Type == gjson.Number
	case "title", "format", "pattern":
		keep = value.Type == gjson.String && !r.simple
	case "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minProperties", "maxProperties":
		keep = value.Type == gjson.Number && !r.simple
	case "uniqueItems":
		keep = value.IsBool() && !r.simple
	case "examples":
		keep = value.IsArray() && !r.simple
	case "additionalProperties":
		if value.IsObject() {
			return sub(value)
		}
		keep = value.IsBool() && !parent.Get("patternProperties").Exists() // Without those, false would forbid too much.
	case "items":
		return sub(value)
	case "properties":
		var properties object
		for name, property := range value.ForEach {
			if value.IsObject() && property.Type != gjson.False {
				properties = properties.with(name.Str, sub(property))
			}
		}
		if r.simple {
			requiredFirst(properties, names(parent.Get("required")))
		}
		return properties.String()
	case "anyOf", "oneOf", "allOf":
		var branches []string
		for _, branch := range value.Array() {
			branches = append(branches, sub(branch))
		}
		if len(branches) > 0 {
			return "[" + strings.Join(branches, ",") + "]"
		}
	}
	if keep {
		return value.Raw
	}
	return ""
}

// typeNames has the types of JSON Schema, and what servers write for them.
var typeNames = map[string]string{
	"string": "string", "str": "string", "integer": "integer", "int": "integer", "number": "number", "float": "number",
	"boolean": "boolean", "bool": "boolean", "array": "array", "list": "array", "object": "object", "dict": "object", "null": "null",
}

// ownKeywords are those that belong to one type, and go with it into its branch.
var ownKeywords = map[string][]string{"array": {"items"}, "object": {"properties", "required"}}

// normalizeType normalizes a schema's type. Engines take a list of types, and some providers do not.
func (r *rewriter) normalizeType(schema object) object {
	var types []string
	for _, name := range names(schema.get("type")) {
		name = typeNames[strings.ToLower(name)]
		if name != "" && !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	if null := slices.Index(types, "null"); null >= 0 && len(types) > 1 && !r.simple {
		types = slices.Delete(types, null, null+1)
		schema = schema.withNote("May be null.")
	}
	if slices.Contains(types, "array") && !schema.has("items") {
		schema = schema.with("items", "{}")
	}
	switch {
	case len(types) == 0:
		return schema.without("type")
	case len(types) == 1:
		return schema.with("type", plain.JSON(types[0]))
	case r.simple:
		return schema.with("type", plain.JSON(types))
	}
	var branches []string
	for _, name := range types {
		branch := object{{"type", plain.JSON(name)}}
		for _, keyword := range ownKeywords[name] {
			if schema.has(keyword) {
				branch = branch.with(keyword, schema.get(keyword).Raw)
			}
		}
		branches = append(branches, branch.String())
	}
	return schema.without("type", "items", "properties", "required").with("anyOf", "["+strings.Join(branches, ",")+"]")
}

// requiredFirst puts the required properties first, in the order of their list. A model writes
// them in that order, which is the author's even if a server's JSON encoder has sorted the properties.
func requiredFirst(properties object, required []string) {
	place := func(f field) uint { return uint(slices.Index(required, f.name)) } // An index of -1 wraps around, and so sorts last.
	slices.SortStableFunc(properties, func(a, b field) int { return cmp.Compare(place(a), place(b)) })
}

// inline follows a JSON pointer within the root. An external or circular reference becomes the empty schema.
func (r *rewriter) inline(ref string, depth int) object {
	if slices.Contains(r.following, ref) {
		return nil
	}
	target := resolve(r.root, ref)
	r.inlinable -= len(target.Raw)
	if r.inlinable < 0 {
		return nil
	}
	r.following = append(r.following, ref)
	defer func() { r.following = r.following[:len(r.following)-1] }()
	return r.schema(target, depth)
}

// resolve finds what a reference of the form "#/a/b" points to. Any other finds nothing.
func resolve(root gjson.Result, ref string) gjson.Result {
	pointer, local := strings.CutPrefix(ref, "#/")
	if !local {
		return gjson.Result{}
	}
	for step := range strings.SplitSeq(pointer, "/") {
		root = root.Get(gjson.Escape(strings.NewReplacer("~1", "/", "~0", "~").Replace(step)))
	}
	return root
}
