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

// lockTimeout is how long an edit waits for another one to end.
const lockTimeout = 30 * time.Second

// Editor changes config.yaml and .env in memory. A method that fails has changed nothing.
type Editor struct {
	home home.Home
	// text and dotenv are config.yaml and .env as edited so far, and cfg is what text says.
	text, dotenv string
	cfg          *Config
}

// Edit runs change while no other perch edits the home, and saves the result unless
// it fails. Other lines and comments stay as they are. A file that does not load is not touched.
func Edit(h home.Home, change func(*Editor) error) error {
	release, err := lockSettings(h)
	if err != nil {
		return err
	}
	defer release()
	e := &Editor{home: h}
	if e.text, err = ReadOptional(h.Config(), string(template)); err != nil {
		return err
	}
	if e.dotenv, err = ReadOptional(h.Secrets(), ""); err != nil {
		return err
	}
	if e.cfg, err = decode(h.Config(), e.text); err != nil {
		return err
	}
	before := *e
	if err := change(e); err != nil {
		return err
	}
	// The secrets go first, so that the daemon never reads a reference to one that is missing.
	if err := replaceText(h.Secrets(), before.dotenv, e.dotenv); err != nil {
		return err
	}
	return replaceText(h.Config(), before.text, e.text)
}

func lockSettings(h home.Home) (release func(), err error) {
	if err := h.Create(); err != nil {
		return nil, err
	}
	if release, err = proc.Lock(context.Background(), h.State("settings.lock"), lockTimeout); err != nil {
		return nil, fmt.Errorf("cannot edit %s: %w; try again", h.Config(), err)
	}
	return release, nil
}

// replaceText writes a file unless it has changed since it was read. Text editors do not take the lock.
func replaceText(path, before, after string) error {
	if after == before {
		return nil
	}
	if now, err := ReadOptional(path, before); err != nil || now != before {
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
	values, _ := parseDotenv(e.home.Secrets(), e.dotenv)
	cfg.Secrets = Secrets{e.home.Secrets(), values}
	return &cfg
}

// rollBack restores the editor if a method of several steps has failed. Use it as defer e.rollBack(*e, &err).
func (e *Editor) rollBack(before Editor, err *error) {
	if *err != nil {
		*e = before
	}
}

// apply lets change edit the root of config.yaml. It keeps the result only if that loads,
// and no server but the named ones has changed, as one can through a YAML anchor.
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
	cfg, err := decode(path, text)
	if err != nil {
		return fmt.Errorf("nothing is changed, since the result would not load: %w", err)
	}
	positions := cfg.MCP.positions()
	for _, was := range e.cfg.MCP.Servers {
		i, kept := positions[was.Name]
		if was.Problem == "" && (!kept || !reflect.DeepEqual(was, cfg.MCP.Servers[i])) && !slices.Contains(servers, was.Name) {
			return e.anchorError("server", was.Name)
		}
	}
	e.text, e.cfg = text, cfg
	return nil
}

func (e *Editor) anchorError(kind, name string) error {
	return fmt.Errorf("this would also change the %s %q, through an anchor in %s; make this change by hand", kind, name, e.home.Config())
}
