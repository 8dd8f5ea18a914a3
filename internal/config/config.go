// Package config reads and edits the user's settings, config.yaml, and the secrets in
// .env that they refer to.
package config

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"perch/internal/home"
)

// formatVersion is the latest format of config.yaml. A file without a version has the first.
const formatVersion = 1

// LocalBackend is the name under which the local model is a brain.
const LocalBackend = "local"

// Config is a home's settings.
type Config struct {
	Version   int       `yaml:"version"`
	LLM       LLM       `yaml:"llm"`
	MCP       MCP       `yaml:"mcp"`
	Loops     []Loop    `yaml:"loops"`
	Search    Search    `yaml:"search"`
	Local     Local     `yaml:"local"`
	Dashboard Dashboard `yaml:"dashboard"`

	// Secrets resolves the references in the settings.
	Secrets Secrets
	// Warnings name what was ignored, each with its file and line.
	Warnings []string
}

// MCP lists the servers whose tools perch hosts.
type MCP struct {
	Servers []Server `yaml:"servers"`
}

// Local tunes the local model.
type Local struct {
	// Context, in tokens, overrides the size chosen at install.
	Context int `yaml:"context"`
	// IdleTimeout is how long an unused engine keeps its memory; zero is for ever.
	IdleTimeout time.Duration `yaml:"idle_timeout"`
}

func (l *Local) validate() error {
	if l.Context != 0 && l.Context < 512 {
		return fmt.Errorf("local.context is %d tokens; use at least 512, or remove it", l.Context)
	}
	return nil
}

const loopback = "127.0.0.1"

// Dashboard says where the dashboard listens.
type Dashboard struct {
	Port int `yaml:"port"`
	// Host is its IP address. Names are the host names that it answers to besides localhost, such as a proxy's.
	Host  string   `yaml:"host"`
	Names []string `yaml:"names"`
}

func (d *Dashboard) validate() error {
	if d.Port < 1 || d.Port > 65535 {
		return fmt.Errorf("dashboard.port is %d; use a port from 1 to 65535", d.Port)
	}
	if d.Host == "" || strings.EqualFold(d.Host, "localhost") {
		d.Host = loopback
	}
	if _, err := netip.ParseAddr(d.Host); err != nil {
		return fmt.Errorf("dashboard.host is %q; use an IP address such as 0.0.0.0, and list host names under dashboard.names", d.Host)
	}
	return nil
}

// Default returns the settings of a home without a config.yaml.
func Default() *Config {
	return &Config{
		Version:   formatVersion,
		Local:     Local{IdleTimeout: 30 * time.Minute},
		Dashboard: Dashboard{Port: 8787, Host: loopback},
	}
}

// Load reads a home's settings. A fault in one server's entry is that server's
// [Server.Problem]; any other is an error that names the line and the mend.
func Load(h home.Home) (*Config, error) {
	text, err := readOptional(h.Config(), "")
	if err != nil {
		return nil, err
	}
	cfg, err := parseConfig(h.Config(), text)
	if err != nil {
		return nil, err
	}
	var warnings []string
	if cfg.Secrets, warnings, err = LoadSecrets(h); err != nil {
		return nil, err
	}
	const most = 50 // a wrong file altogether would have one for each line
	cfg.Warnings = append(cfg.Warnings, warnings...)
	if len(cfg.Warnings) > most {
		cfg.Warnings = append(cfg.Warnings[:most:most], fmt.Sprintf("there are %d more warnings", len(cfg.Warnings)-most))
	}
	return cfg, nil
}

func parseConfig(path, text string) (*Config, error) {
	document, err := parseDocument(path, text)
	if err != nil {
		return nil, err
	}
	cfg := Default()
	if err := decodeDocument(path, document, cfg); err != nil {
		return nil, err
	}
	cfg.MCP.disableNamesakes()
	cfg.checkBrainsAndLoops(path)
	return cfg, nil
}
