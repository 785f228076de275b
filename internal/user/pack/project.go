package pack

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// A Project is a folder with a file of defaults. The user may not have read that file, so nothing that it names may
// lie outside the folder.
type Project struct {
	Folder string
	// WorkingDir is used if nothing else names one.
	WorkingDir string
	// HasText says that the runtime environment is the file's, so its paths start at Folder.
	HasText bool
}

// Path finds a name in the project. Neither the name nor a link may lead out of it, or to Git's credentials.
func (p Project) Path(name string) (string, error) {
	outside := fmt.Errorf("%q is not among the folder's own files", name)
	if !filepath.IsLocal(name) {
		return "", outside
	}
	path := filepath.Join(p.Folder, name)
	switch inside, err := p.holds(path); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%q does not exist", name)
	case err != nil:
		return "", err
	case !inside:
		return "", outside
	}
	return path, nil
}

func (p Project) holds(path string) (bool, error) {
	folder, err := realPath(p.Folder)
	if err != nil {
		return false, err
	}
	if path, err = realPath(path); err != nil {
		return false, err
	}
	relative, err := filepath.Rel(folder, path)
	inGit := slices.Contains(strings.Split(strings.ToLower(relative), string(filepath.Separator)), ".git")
	return err == nil && filepath.IsLocal(relative) && !inGit, nil
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// locate finds a path that the user gave, for a nil project, or that the project's file did.
func locate(project *Project, name string) (string, error) {
	if project == nil {
		return name, nil
	}
	return project.Path(name)
}
