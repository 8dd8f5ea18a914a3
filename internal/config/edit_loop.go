package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
)

// AddLoop appends a loop, which should come from [NewLoop].
func (e *Editor) AddLoop(loop Loop) error { return e.putLoop(len(e.cfg.Loops), loop) }

// ReplaceLoop puts a loop in the place of the one with a name, which may differ from the new one's.
func (e *Editor) ReplaceLoop(name string, loop Loop) error {
	i, err := e.cfg.FindLoop(name)
	if err != nil {
		return err
	}
	return e.putLoop(i, loop)
}

// RemoveLoop removes a loop's entry. The chats of its runs stay.
func (e *Editor) RemoveLoop(name string) error {
	i, err := e.cfg.FindLoop(name)
	if err != nil {
		return err
	}
	return e.apply(func(root *yaml.Node) {
		list := listAt(root, "loops")
		list.Content = slices.Delete(list.Content, i, i+1)
	})
}

// putLoop makes the entry at a position, which may be the first free one, say what loop does.
func (e *Editor) putLoop(position int, loop Loop) error {
	if err := loop.validate(); err != nil {
		return err
	}
	if i, err := e.cfg.FindLoop(loop.Name); err == nil && i != position {
		return fmt.Errorf("there is already a loop named %q; choose another name, or edit that one", loop.Name)
	}
	if _, err := e.cfg.LLM.ChatRoute(loop.Brain); loop.Brain != "" && err != nil {
		return err
	}
	earlier, trial := e.cfg.Loops, *e
	err := trial.apply(func(root *yaml.Node) {
		list, was := listAt(root, "loops"), NewLoop()
		switch {
		case position == len(earlier):
			list.Content = append(list.Content, &yaml.Node{})
		case earlier[position].Problem == "":
			was = earlier[position]
		default: // what was read of it tells nothing of what is written
			assign(list.Content[position], &yaml.Node{})
		}
		setFields(list.Content[position], loop, was, NewLoop())
	})
	if err != nil {
		return err
	}
	if problem := trial.cfg.Loops[position].Problem; problem != "" {
		return errors.New(problem)
	}
	for i, other := range earlier {
		if i != position && other.Problem == "" && !reflect.DeepEqual(other, trial.cfg.Loops[i]) {
			return fmt.Errorf("this would also change the loop %q, through an anchor in %s; make this change by hand", other.Name, e.home.Config())
		}
	}
	*e = trial
	return nil
}
