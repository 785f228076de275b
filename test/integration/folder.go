package integration

import (
	"io/fs"
	"os"
	"path/filepath"
)

// FolderStore is a folder that stands for a volume. A link leads to it, in the place of a mount.
type FolderStore struct {
	env           *Env
	volume, mount string
}

// NewFolderStore returns an empty one.
func (e *Env) NewFolderStore() *FolderStore {
	e.T.Helper()
	f := &FolderStore{e, e.T.TempDir(), filepath.Join(e.T.TempDir(), "mount")}
	f.Mend()
	return f
}

// URL is the value of --store.
func (f *FolderStore) URL() string { return "file://" + filepath.Join(f.mount, "history") }

// CutOff makes every path below the mount fail, as those of a lost network volume do.
func (f *FolderStore) CutOff() { f.link(os.DevNull) }

// Mend ends that.
func (f *FolderStore) Mend() { f.link(f.volume) }

func (f *FolderStore) link(target string) {
	f.env.T.Helper()
	f.env.Must(os.Symlink(target, f.mount+".new"))
	f.env.Must(os.Rename(f.mount+".new", f.mount))
}

// Objects returns all that is stored, by path.
func (f *FolderStore) Objects() map[string][]byte {
	f.env.T.Helper()
	objects := map[string][]byte{}
	f.env.Must(filepath.WalkDir(f.volume, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			objects[path], err = os.ReadFile(path)
		}
		return err
	}))
	return objects
}
