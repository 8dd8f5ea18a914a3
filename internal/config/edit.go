package config

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"perch/internal/home"
	"perch/internal/proc"
)

// editPatience is how long an edit waits for others to end.
const editPatience = 30 * time.Second

// Editor changes config.yaml and .env in memory. A method that fails has changed nothing.
type Editor struct {
	home home.Home
	// text and cfg are config.yaml as edited so far, and dotenv is .env.
	text, dotenv string
	cfg          *Config
}

// Edit runs change while no other perch edits the home, and saves what it did
// unless it fails. Lines that it does not concern, comments among them, stay as
// they are. Files that fail to load are not touched.
func Edit(h home.Home, change func(*Editor) error) error {
	release, err := lockSettings(h)
	if err != nil {
		return err
	}
	defer release()
	e := &Editor{home: h}
	if e.text, err = readOptional(h.Config(), string(template)); err != nil {
		return err
	}
	if e.dotenv, err = readOptional(h.Secrets(), ""); err != nil {
		return err
	}
	if e.cfg, err = parseConfig(h.Config(), e.text); err != nil {
		return err
	}
	before := *e
	if err := change(e); err != nil {
		return err
	}
	// Secrets first, so that the daemon never reads a reference that leads nowhere.
	if err := replaceText(h.Secrets(), before.dotenv, e.dotenv); err != nil {
		return err
	}
	return replaceText(h.Config(), before.text, e.text)
}

func lockSettings(h home.Home) (release func(), err error) {
	if err := h.Create(); err != nil {
		return nil, err
	}
	if release, err = proc.Lock(context.Background(), h.State("settings.lock"), editPatience); err != nil {
		return nil, fmt.Errorf("cannot edit %s: %w; try again", h.Config(), err)
	}
	return release, nil
}

// replaceText spares a file that a text editor, which knows no lock, has saved meanwhile.
func replaceText(path, before, after string) error {
	if after == before {
		return nil
	}
	if now, err := readOptional(path, before); err != nil || now != before {
		return fmt.Errorf("%s was changed by another program just now, and is left as that saved it; try again", path)
	}
	return WriteText(path, after)
}

// Draft returns a copy of the editor whose changes are never saved.
func (e *Editor) Draft() *Editor {
	draft := *e
	return &draft
}

// Config returns the settings as edited so far.
func (e *Editor) Config() *Config {
	cfg := *e.cfg
	cfg.Secrets.path = e.home.Secrets()
	cfg.Secrets.values, _ = parseDotenv(e.home.Secrets(), e.dotenv)
	return &cfg
}

// apply has change edit the document's root, and keeps the result if it loads
// and no server but the named ones has changed.
func (e *Editor) apply(change func(root *yaml.Node), servers ...string) error {
	path := e.home.Config()
	text, err := indentWithSpaces(path, e.text)
	if err != nil {
		return err
	}
	if text, err = rewrite(text, change); err != nil {
		return fmt.Errorf("cannot edit %s: %w; make this change by hand", path, err)
	}
	if err := checkGrowth(path, e.text, text); err != nil {
		return err
	}
	cfg, err := parseConfig(path, text)
	if err != nil {
		return fmt.Errorf("nothing is changed, since the result would not load: %w", err)
	}
	positions := cfg.MCP.positions()
	for _, was := range e.cfg.MCP.Servers {
		i, kept := positions[was.Name]
		if was.Problem == "" && (!kept || !reflect.DeepEqual(was, cfg.MCP.Servers[i])) && !slices.Contains(servers, was.Name) {
			return fmt.Errorf("this would also change the server %q, through an anchor in %s; make this change by hand", was.Name, path)
		}
	}
	e.text, e.cfg = text, cfg
	return nil
}
