package clients

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"perch/internal/config"
	"perch/internal/plain"
	"perch/internal/statefile"
)

// Offer is one of perch's commands, as a stdio server for an assistant.
type Offer struct {
	// Names are the choices for its entry's name. The first that is free is used.
	Names   []string
	Program string
	// Args begin with the subcommand.
	Args []string
	Env  map[string]string
}

// Change is an edit of an assistant's file. It shows only perch's entries, since others may hold secrets.
type Change struct {
	Path string `json:"path"`
	// Entries are the names of perch's entries, whether or not they change.
	Entries []string `json:"entries"`
	// Written is what is added or set, in the file's own format. It is empty if nothing changes.
	Written string `json:"written"`
	// Updated maps each entry that is replaced to its earlier command line.
	Updated map[string]string `json:"updated,omitempty"`
	// Backup is the path of a copy of the old file. Save sets it.
	Backup string `json:"backup,omitempty"`

	before, after string
}

// Connect works out how the assistant's file must change to have the offers. It writes nothing.
func (c Client) Connect(offers []Offer) (*Change, error) {
	before, err := config.ReadOptional(c.Path, "")
	if err != nil {
		return nil, err
	}
	change := &Change{Path: c.Path, before: before, after: before, Updated: map[string]string{}}
	had, err := c.entries(before)
	if err != nil {
		return nil, fmt.Errorf("%w (the file is left as it is)", err)
	}
	for _, offer := range offers {
		name, err := offer.nameAmong(had)
		if err != nil {
			return nil, fmt.Errorf("%s %w", c.Path, err)
		}
		text, err := c.write(change.after, name, offer)
		if err != nil {
			return nil, err
		}
		change.Entries = append(change.Entries, name)
		if text == change.after {
			continue
		}
		if earlier, there := had[name]; there {
			change.Updated[name] = earlier.Summary()
		}
		change.after = text
		if change.Written, err = c.write(change.Written, name, offer); err != nil {
			return nil, err
		}
	}
	return change, nil
}

// entries returns the file's servers. Unlike an import it takes no fragments, since the assistant would not.
func (c Client) entries(text string) (map[string]config.Server, error) {
	d, err := parse(c.Path, c.withRoot(text))
	if err != nil {
		return nil, err
	}
	servers := map[string]config.Server{}
	for name, value := range members(member(d.root, c.table)) {
		servers[name] = reader{document: d}.entry(name, value).server
	}
	return servers, nil
}

// withRoot adds {} to a JSON file that is blank or has only comments.
func (c Client) withRoot(text string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if _, err := parseJSON(c.Path, text+"{}"); err == nil && !isTOML(c.Path) {
		return text + "{}\n"
	}
	return text
}

// nameAmong returns the name of the entry that already runs this command, or else a free name.
func (o Offer) nameAmong(had map[string]config.Server) (string, error) {
	for _, name := range slices.Sorted(maps.Keys(had)) {
		args := slices.DeleteFunc(slices.Clone(had[name].Args), func(arg string) bool { return arg == "--search" })
		if (runsPerch(had[name]) || had[name].Command == o.Program) && slices.Equal(args, o.Args[:1]) && had[name].Env["PERCH_HOME"] == o.Env["PERCH_HOME"] {
			return name, nil
		}
	}
	for _, name := range o.Names {
		if _, taken := had[name]; !taken {
			return name, nil
		}
	}
	return "", fmt.Errorf("has other servers named %s; rename one", strings.Join(o.Names, " and "))
}

// write sets the offer's keys one by one, so that those which the person added stay.
func (c Client) write(text, name string, offer Offer) (_ string, err error) {
	original, set := text, setJSON
	text = c.withRoot(text)
	if isTOML(c.Path) {
		set = setTOML
	}
	unchanged := text
	put := func(value string, path ...string) {
		if err == nil {
			text, err = set(c.Path, text, append([]string{c.table, name}, path...), value)
		}
	}
	if c.typed {
		put(plain.JSON("stdio"), "type")
	}
	put(plain.JSON(offer.Program), "command")
	var args []string
	for _, arg := range offer.Args {
		args = append(args, plain.JSON(arg))
	}
	put("["+strings.Join(args, ", ")+"]", "args")
	for _, variable := range slices.Sorted(maps.Keys(offer.Env)) {
		put(plain.JSON(offer.Env[variable]), "env", variable)
	}
	if text == unchanged {
		return original, err
	}
	return text, err
}

// Save keeps a copy of the file beside it, and writes the change.
func (c *Change) Save() error {
	if c.after == c.before {
		return nil
	}
	if now, err := config.ReadOptional(c.Path, ""); err != nil || now != c.before {
		return fmt.Errorf("%s was changed by another program just now, and is left as that saved it; try again", c.Path)
	}
	info, err := os.Stat(c.Path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(c.Path), 0o700); err != nil {
			return err
		}
		return config.WriteText(c.Path, c.after)
	}
	if err != nil {
		return err
	}
	if err := c.backUp(); err != nil {
		return err
	}
	if err := config.WriteText(c.Path, c.after); err != nil {
		return err
	}
	return os.Chmod(c.Path, info.Mode().Perm())
}

func (c *Change) backUp() error {
	data, err := os.ReadFile(c.Path)
	if err != nil {
		return err
	}
	for at := time.Now(); ; at = at.Add(time.Second) {
		c.Backup = c.Path + at.Format(".20060102-150405.bak")
		if _, err := os.Lstat(c.Backup); err != nil {
			return statefile.WriteFile(c.Backup, data)
		}
	}
}
