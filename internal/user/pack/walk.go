package pack

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	// maxExtraFiles is how many more files are read once a folder is too large, to find its largest.
	maxExtraFiles = 20_000
	// maxEntries is about as many names as fit in a package.
	maxEntries    = 500_000
	largestListed = 5
)

// entry is a file or an empty folder. Its name is relative, with forward slashes.
type entry struct {
	name string
	info fs.FileInfo
}

// walker finds what to pack. Like Ray, it follows links, and skips those that lead nowhere.
type walker struct {
	root        string
	ignoreFiles []string
	warn        func(string)
	leaveOut    string
	// project is set if its file chose the root, and not the user. Then no link may lead out of it.
	project *Project

	entries []entry
	size    int64
	// extraFiles counts those found since the size passed the limit.
	extraFiles int
}

var errStopWalk = errors.New("the walk was stopped")

func (w *walker) path(name string) string { return filepath.Join(w.root, filepath.FromSlash(name)) }

func (w *walker) walk(excludes ruleSet) error {
	err := w.visit("", []ruleSet{excludes}, nil)
	if err != nil && !errors.Is(err, errStopWalk) {
		return err
	}
	if w.extraFiles > 0 {
		return w.tooLarge(err != nil)
	}
	return nil
}

func (w *walker) visit(name string, sets []ruleSet, ancestors []fs.FileInfo) error {
	if skip, err := w.excluded(name, sets); skip || name != "" && name == w.leaveOut {
		return err
	}
	info, err := os.Stat(w.path(name))
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENOTDIR):
		w.warn(fmt.Sprintf("%s is left out: it is a link that leads nowhere", w.path(name)))
		return nil
	case err != nil:
		return err
	case w.leavesProject(name):
		w.warn(fmt.Sprintf("%s is left out: it is a link out of the folder. --working-dir follows those", w.path(name)))
		return nil
	case info.Mode().IsRegular():
		return w.add(entry{name, info})
	case !info.IsDir(): // A socket, a pipe or a device.
		return nil
	case slices.ContainsFunc(ancestors, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
		w.warn(fmt.Sprintf("%s is left out: it is a link to a folder that holds it", w.path(name)))
		return nil
	}

	own, err := w.readRules(name)
	if err != nil {
		return err
	}
	if skip, err := w.excluded(name, own); skip {
		return err
	}
	children, err := os.ReadDir(w.path(name))
	if err == nil && len(children) == 0 && name != "" {
		return w.add(entry{name, info})
	}
	sets, ancestors = slices.Concat(sets, own), append(slices.Clip(ancestors), info)
	for _, child := range children {
		if err == nil {
			err = w.visit(path.Join(name, child.Name()), sets, ancestors)
		}
	}
	return err
}

func (w *walker) leavesProject(name string) bool {
	if w.project == nil {
		return false
	}
	if info, err := os.Lstat(w.path(name)); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
		return false
	}
	inside, _ := w.project.holds(w.path(name))
	return !inside
}

// excluded makes an error of the case in which Ray would pack nothing, and not say why.
func (w *walker) excluded(name string, sets []ruleSet) (bool, error) {
	for _, set := range sets {
		switch line := set.excludes(name); {
		case line != "" && name == "":
			return true, fmt.Errorf(`%s: to Ray, the pattern %q matches the folder itself, `+
				`so nothing would be packed; add "!." after it`, set.source, line)
		case line != "":
			return true, nil
		}
	}
	return false, nil
}

func (w *walker) readRules(folder string) (sets []ruleSet, err error) {
	for _, name := range w.ignoreFiles {
		file := w.path(path.Join(folder, name))
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			continue
		}
		lines, err := ReadLines(file)
		if err != nil {
			return nil, err
		}
		set, err := parseRules(file, strings.TrimPrefix(folder+"/", "/"), lines)
		if err != nil {
			return nil, err
		}
		sets = append(sets, set)
	}
	return sets, nil
}

func (w *walker) add(e entry) error {
	if !utf8.ValidString(e.name) {
		return fmt.Errorf("the name %q is not UTF-8, so Ray cannot unpack it", w.path(e.name))
	}
	if w.entries = append(w.entries, e); len(w.entries) > maxEntries {
		return fmt.Errorf("%s has more than %d files. %s", w.root, maxEntries, excludeAdvice)
	}
	if !e.info.IsDir() {
		w.size += e.info.Size()
	}
	if w.size > ray.MaxPackage {
		if w.extraFiles++; w.extraFiles > maxExtraFiles {
			return errStopWalk
		}
	}
	return nil
}

const excludeAdvice = "Leave files out with .gitignore, .rayignore or the runtime environment's excludes."

func (w *walker) tooLarge(cutShort bool) error {
	slices.SortStableFunc(w.entries, func(a, b entry) int { return cmp.Compare(b.info.Size(), a.info.Size()) })
	total := Size(w.size)
	if cutShort {
		total = "more than " + total
	}
	var largest strings.Builder
	for _, e := range w.entries[:min(len(w.entries), largestListed)] {
		fmt.Fprintf(&largest, "%12s  %s\n", Size(e.info.Size()), e.name)
	}
	return fmt.Errorf("%s holds %s, and Ray takes less than %d MiB. Its largest files are:\n%s%s",
		w.root, total, ray.MaxPackage>>20, &largest, excludeAdvice)
}

// Size writes a number of bytes for people.
func Size(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	case bytes >= 1<<10:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	}
	return fmt.Sprintf("%d B", bytes)
}
