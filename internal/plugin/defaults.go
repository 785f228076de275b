package plugin

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/pack"
)

// defaultsName has a dot, as a remora.yaml is likely to be a manifest or the chart's values.
const defaultsName = ".remora.yaml"

// flagsOnly are not for a file that may have come with a repository. They choose where a job and the user's
// credentials go, or are about the command itself. Nor are kubectl's flags, which submitFlags does not own.
var flagsOnly = []string{"address", "headers", "verify", "token-auth", "filename", "dry-run", "no-defaults"}

// defaults is what a folder's file has added to the flags.
type defaults struct {
	// path is empty without a file.
	path    string
	project pack.Project
	// additions are kept apart from the flags', as a flag's runtime environment ranks between them.
	additions build.Additions
	command   []string
	// used are the keys that took effect, and mixed those of them whose flag was given too.
	used, mixed []string
}

// readDefaults completes the flags from the folder's file, if it has one. A manifest is complete without it.
func (f *submitFlags) readDefaults(a *app) error {
	d := &f.defaults
	d.project = pack.Project{Folder: "."}
	if info, err := os.Stat(f.workingDir); err == nil && info.IsDir() {
		d.project.Folder = f.workingDir
	}
	path := filepath.Join(d.project.Folder, defaultsName)
	if _, err := os.Lstat(path); err != nil || f.noDefaults || f.file != "" {
		return nil //nolint:nilerr // Packing reports a folder that cannot be read.
	}
	if _, err := d.project.Path(defaultsName); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	text, err := pack.ReadFile(path)
	if err != nil {
		return err
	}
	d.path, d.project.WorkingDir = path, "."
	settings, err := parseSettings(text)
	if err == nil {
		err = f.useSettings(a, settings)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (f *submitFlags) useSettings(a *app, settings map[string]setting) error {
	d := &f.defaults
	var wanted, overridden []string
	conflicts := f.conflicts()
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		known := f.own.Lookup(key) != nil || key == "ray-cluster" && f.all.Lookup(key) != nil || key == "command"
		switch {
		case slices.Contains(flagsOnly, key) || !known && f.all.Lookup(key) != nil:
			return fmt.Errorf("%s may not be set in this file; give --%[1]s", key)
		case !known:
			return fmt.Errorf("there is no key %q; the keys are the flags' names, and command", key)
		case f.overrides(key, settings[key], conflicts):
			overridden = append(overridden, key)
		default:
			wanted = append(wanted, key)
		}
	}
	for _, key := range wanted {
		if f.all.Changed(key) {
			d.mixed = append(d.mixed, key)
		}
		if err := f.useSetting(key, settings[key]); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	d.used = wanted
	message := "Using the defaults in " + d.path
	if len(wanted) > 0 {
		message += ": " + strings.Join(wanted, ", ")
	}
	if len(overridden) > 0 {
		message += "; flags override its " + strings.Join(overridden, ", ")
	}
	a.Say("%s.", message)
	return nil
}

// overrides reports whether the flags leave nothing of a key.
func (f *submitFlags) overrides(key string, value setting, conflicts []conflict) bool {
	// One of Ray's own images has its version in its name.
	image, _ := value.text()
	if key == "image" && f.RayVersion != "" && build.IsRayImage(image) ||
		key == "ray-version" && build.IsRayImage(f.Image) {
		return true
	}
	if f.all.Changed(key) {
		return !slices.Contains([]string{"pairs", "stringArray"}, f.all.Lookup(key).Value.Type())
	}
	return slices.ContainsFunc(conflicts, func(c conflict) bool { return c.opposes(f.all, key) })
}

func (f *submitFlags) useSetting(key string, value setting) (err error) {
	d, flag := &f.defaults, f.all.Lookup(key)
	switch key {
	case "command":
		d.command, err = value.texts()
		return err
	case "env":
		d.additions.Env, err = value.pairs()
		maps.DeleteFunc(d.additions.Env, func(name, _ string) bool {
			return slices.ContainsFunc(f.Secrets, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		})
		return err
	case "pip":
		return d.usePip(value)
	case "working-dir":
		if d.project.WorkingDir, err = value.text(); err == nil && !strings.Contains(d.project.WorkingDir, "://") {
			_, err = d.project.Path(d.project.WorkingDir)
		}
		return err
	case "runtime-env", "runtime-env-json":
		d.project.HasText = true
		if err = value.fillIn(flag); err == nil && key == "runtime-env" {
			f.runtimeEnv, err = d.file(f.runtimeEnv)
		}
		return err
	case "worker-group":
		flag.Changed = true
		return groupsOf(f.all).fillIn(value)
	}
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return f.useList(flag, list, value)
	}
	return value.fillIn(flag)
}

// file finds a file of the project, by a path that cannot be taken for standard input.
func (d *defaults) file(name string) (string, error) {
	path, err := d.project.Path(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

func (d *defaults) usePip(value setting) (err error) {
	d.additions.Pip, err = value.texts()
	for i, entry := range d.additions.Pip {
		if err == nil && build.IsRequirementsFile(entry) {
			d.additions.Pip[i], err = d.file(entry)
		}
	}
	return err
}

// useList puts the file's entries before the flag's, except for those that a flag names again.
func (f *submitFlags) useList(flag *pflag.Flag, list pflag.SliceValue, value setting) error {
	entries, err := value.texts()
	if err != nil {
		return err
	}
	var taken []string
	for _, entry := range list.GetSlice() {
		taken = append(taken, entryName(flag.Name, entry))
	}
	if flag.Name == "secret" {
		for name := range f.Env {
			taken = append(taken, name+"=")
		}
	}
	entries = slices.DeleteFunc(entries, func(entry string) bool {
		return slices.Contains(taken, entryName(flag.Name, entry))
	})
	flag.Changed = flag.Changed || len(entries) > 0
	return list.Replace(append(entries, list.GetSlice()...))
}

// entryName is the part of a repeatable flag's value by which it overrides a default.
func entryName(flag, entry string) string {
	switch flag {
	case "secret":
		return strings.SplitAfter(entry, "=")[0]
	case "volume":
		if volume, ok := build.ParseVolume(entry); ok {
			return volume.Path
		}
	case "toleration":
		return entry[:strings.IndexAny(entry+":", "=:")]
	}
	return entry
}

// fillIn puts a file's groups first. One that a flag names too gets the keys that the flag lacks.
func (f *groupsFlag) fillIn(value setting) error {
	listed := groupsFlag{groups: []*typedGroup{}}
	for _, item := range value.items() {
		settings, err := item.mapping()
		if err != nil {
			return errors.New(`must be a list of mappings, such as "- name: gpu"`)
		}
		name, _ := settings["name"].text()
		group := f.named(name)
		switch {
		case name == "":
			return errUnnamedGroup
		case listed.named(name) != nil:
			return fmt.Errorf("two groups have the name %q", name)
		case group == nil:
			group = newTypedGroup()
		}
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			key, err := group.key(name)
			if err != nil {
				return err
			}
			if err := settings[name].fillIn(key); err != nil {
				return fmt.Errorf("%s %w", name, err)
			}
		}
		listed.groups = append(listed.groups, group)
	}
	for _, group := range f.groups {
		if listed.named(group.options.Name) == nil {
			listed.groups = append(listed.groups, group)
		}
	}
	f.groups = listed.groups
	return nil
}

var flagInText = regexp.MustCompile(`(^|[\s(])--([a-z-]+)`)

// blame rewrites an error that names a flag whose value came from the file.
func (d *defaults) blame(err error) error {
	if err == nil {
		return nil
	}
	text := flagInText.ReplaceAllStringFunc(err.Error(), func(match string) string {
		switch before, key, _ := strings.Cut(match, "--"); {
		case slices.Contains(d.mixed, key):
			return match + " or " + d.path + "'s " + key
		case slices.Contains(d.used, key):
			return before + d.path + "'s " + key
		}
		return match
	})
	if text == err.Error() {
		return err
	}
	return errors.New(text)
}
