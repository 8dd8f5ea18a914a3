package config

import (
	"fmt"
	"slices"
	"strings"

	"perch/internal/home"
)

// moveSecrets moves the servers' secrets into .env, leaves references in their place, and returns each server's variables.
func (e *Editor) moveSecrets(placed []placement) ([][]string, error) {
	values := e.Config().Secrets.values
	changed := map[string]string{}
	uses := map[string]int{}
	for _, parts := range reference().FindAllStringSubmatch(e.text, -1) {
		uses[parts[1]]++
	}
	moved := make([][]string, len(placed))
	for i := range placed {
		server := &placed[i].Server
		// A variable that only the replaced entry uses can be given a new value.
		var replaceable []string
		if position := placed[i].position; position < len(e.cfg.MCP.Servers) {
			replaceable = slices.DeleteFunc(e.cfg.MCP.Servers[position].Variables(), func(name string) bool {
				return uses[name] > 1 || slices.Contains(server.Variables(), name)
			})
		}
		*server = server.conceal(func(label, value string) string {
			base := VariableName("mcp", server.Name, label)
			name := base
			for n := 2; ; n++ {
				if held, taken := values[name]; !taken || held == value || slices.Contains(replaceable, name) && !slices.Contains(moved[i], name) {
					break
				}
				name = fmt.Sprint(base, "_", n)
			}
			values[name], changed[name] = value, value
			if !slices.Contains(moved[i], name) {
				moved[i] = append(moved[i], name)
			}
			return "${env:" + name + "}"
		})
	}
	return moved, e.setSecrets(changed)
}

// VariableName joins phrases into a name such as MCP_GITHUB_TOKEN. It drops a word that repeats the one before it.
func VariableName(phrases ...string) string {
	words := strings.FieldsFunc(strings.ToUpper(strings.Join(phrases, " ")), func(r rune) bool { return (r < 'A' || r > 'Z') && (r < '0' || r > '9') })
	name := strings.Join(slices.Compact(words), "_")
	if !isVariableName(name) {
		name = "_" + name
	}
	return name
}

// SetSecret sets a variable in .env, even if config.yaml is broken.
func SetSecret(h home.Home, name, value string) error {
	release, err := lockSettings(h)
	if err != nil {
		return err
	}
	defer release()
	before, err := ReadOptional(h.Secrets(), "")
	if err != nil {
		return err
	}
	after, err := setVariables(h.Secrets(), before, map[string]string{name: value})
	if err != nil {
		return err
	}
	return replaceText(h.Secrets(), before, after)
}

// Unused returns those of the variables that .env holds, and that config.yaml does not mention.
func (e *Editor) Unused(variables []string) []string {
	held := e.Config().Secrets.values
	words := strings.FieldsFunc(e.text, func(r rune) bool { return !isVariableName("_" + string(r)) })
	return slices.DeleteFunc(append([]string{}, variables...), func(name string) bool {
		_, holds := held[name]
		return !holds || slices.Contains(words, name)
	})
}

// SetSecret sets a variable in .env.
func (e *Editor) SetSecret(name, value string) error {
	return e.setSecrets(map[string]string{name: value})
}

func (e *Editor) setSecrets(values map[string]string) error {
	text, err := setVariables(e.home.Secrets(), e.dotenv, values)
	if err == nil {
		e.dotenv = text
	}
	return err
}
