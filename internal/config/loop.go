package config

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// Loop is a prompt that the daemon sends again and again, unattended.
type Loop struct {
	Name   string        `yaml:"name"`
	Every  time.Duration `yaml:"every"`
	Prompt string        `yaml:"prompt"`
	// Allow stands in for the person: patterns, such as "mcp__tracker__*", of the tools that it approves.
	Allow []string `yaml:"allow"`
	// Brain, if set, answers in place of the route of the role loop.
	Brain   string `yaml:"brain"`
	Enabled bool   `yaml:"enabled"`

	// Problem says why the entry cannot be used, if it cannot.
	Problem string
}

// NewLoop returns an entry that has only the defaults.
func NewLoop() Loop { return Loop{Enabled: true} }

func (l *Loop) setDefaults() { *l = NewLoop() }

func (l *Loop) validate() error {
	switch {
	case l.Name == "":
		return errors.New(`the loop has no name; add "name:"`)
	case l.Every <= 0:
		return errors.New(`the loop has no interval; add one such as "every: 30m"`)
	case strings.TrimSpace(l.Prompt) == "":
		return errors.New(`the loop has no prompt; add "prompt:"`)
	}
	return CheckAllow(l.Allow)
}

// CheckAllow checks the patterns of tools that are approved unattended.
func CheckAllow(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf(`%q is not a pattern of tools; write one such as "mcp__tracker__*"`, pattern)
		}
	}
	return nil
}

// disable implements [isolated].
func (l *Loop) disable(position int, cause error) {
	l.Problem = cause.Error()
	if l.Name == "" {
		l.Name = fmt.Sprintf("loop-%d", position)
	}
}

// FindLoop returns the position of the loop with a name.
func (c *Config) FindLoop(name string) (int, error) {
	i := slices.IndexFunc(c.Loops, func(loop Loop) bool { return loop.Name == name })
	if i < 0 {
		return 0, fmt.Errorf("there is no loop %q in config.yaml", name)
	}
	return i, nil
}

// checkBrainsAndLoops warns of what would otherwise go unnoticed until it is needed.
func (c *Config) checkBrainsAndLoops(file string) {
	warn := func(format string, args ...any) {
		c.Warnings = append(c.Warnings, file+": "+fmt.Sprintf(format, args...))
	}
	for _, role := range slices.Sorted(maps.Keys(c.LLM.Routing)) {
		if !slices.Contains(Roles(), strings.ToLower(role)) {
			warn("the role %q under llm.routing is unknown, and ignored; the roles are %s", role, strings.Join(Roles(), ", "))
		}
	}
	for _, fallback := range c.LLM.Fallbacks {
		if _, err := c.LLM.ChatRoute(fallback); err != nil {
			warn("a fallback cannot be used: %v", err)
		}
	}
	for i := range c.Loops {
		loop := &c.Loops[i]
		if slices.ContainsFunc(c.Loops[:i], func(earlier Loop) bool { return earlier.Name == loop.Name }) {
			loop.Problem = fmt.Sprintf("an earlier loop is also named %q; rename one", loop.Name)
			loop.Name = fmt.Sprintf("%s (%d)", loop.Name, i+1)
			warn("%s (this entry is disabled)", loop.Problem)
		}
	}
}
