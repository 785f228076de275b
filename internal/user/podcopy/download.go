package podcopy

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// packScript sends a folder as ".", followed by its content, and a file alone. It follows a link that is $1 itself.
const packScript = `if [ -d "$1" ]; then cd "$1"; tar -cf - .; else cd "${1%/*}/"; tar -chf - "./${1##*/}"; fi`

// loneFile is the name in the stage of a source that is a file.
const loneFile = "file"

// Download copies a file or folder of the container's. It writes to a stage first, so a copy that fails on its way
// changes nothing, and no name or link that the pod sends leads elsewhere.
func (c Copier) Download(ctx context.Context, source, destination string) (Total, error) {
	folder, name := filepath.Split(destination)
	if info, err := os.Stat(destination); name == "" || err == nil && info.IsDir() {
		folder, name = destination, ownName(path.Base(source))
	}
	folder = cmp.Or(folder, ".")
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return Total{}, err
	}
	temporary, err := os.MkdirTemp(folder, ".kubectl-ray-cp-")
	if err != nil {
		return Total{}, err
	}
	defer os.RemoveAll(temporary)
	root, err := os.OpenRoot(temporary)
	if err != nil {
		return Total{}, err
	}
	s := &stage{root: root, warn: c.Warn}
	if err := errors.Join(c.receive(ctx, source, s), root.Close()); err != nil {
		return Total{}, err
	}
	return s.total, s.moveTo(filepath.Join(folder, name))
}

func (c Copier) receive(ctx context.Context, source string, s *stage) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	from, to := io.Pipe()
	defer from.Close()
	go func() { to.CloseWithError(c.run(ctx, packScript, source, nil, to)) }()
	for archive := tar.NewReader(from); ; {
		member, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = s.add(member, archive)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return errCutShort
		} else if err != nil {
			return err
		}
	}
	var rest tail
	if _, err := io.Copy(&rest, from); err != nil {
		return err
	}
	if _, err := rest.beforeMark(); err != nil {
		return err
	}
	return s.addLinks()
}

// A stage is a new folder that takes what a pod sends.
type stage struct {
	root  *os.Root
	warn  func(format string, args ...any)
	total Total
	// folders is empty if the source is a file. Their modes and the links come last, so that neither is in the way.
	folders, links []*tar.Header
}

func (s *stage) add(member *tar.Header, content io.Reader) error {
	name := filepath.Clean(filepath.FromSlash(member.Name))
	switch {
	case !filepath.IsLocal(name):
		return fmt.Errorf("the pod sent the name %q, which leads out of the folder", member.Name)
	case len(s.folders) > 0:
	case s.total.Files > 0:
		return fmt.Errorf("the pod sent %q, which was not asked for", member.Name)
	case isRegular(member):
		name = loneFile
	case name != "." || member.Typeflag != tar.TypeDir:
		return errors.New("it is neither a file nor a folder")
	}
	switch member.Name = name; {
	case isRegular(member):
		return s.addFile(member, content)
	case member.Typeflag == tar.TypeDir:
		s.folders = append(s.folders, member)
		return s.root.MkdirAll(name, 0o700)
	case member.Typeflag == tar.TypeLink:
		s.total.add(0)
		return s.root.Link(filepath.FromSlash(member.Linkname), name)
	case member.Typeflag == tar.TypeSymlink:
		s.links = append(s.links, member)
	default:
		s.warn("%q is left out: it is not a file, a folder or a link", name)
	}
	return nil
}

func isRegular(member *tar.Header) bool { return member.Typeflag == tar.TypeReg }

func (s *stage) addFile(member *tar.Header, content io.Reader) error {
	// O_EXCL keeps two names that differ only in case from becoming one file.
	file, err := s.root.OpenFile(member.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, content, member.Size)
	s.total.add(member.Size)
	return cmp.Or(err, file.Chmod(member.FileInfo().Mode().Perm()), file.Close())
}

// addLinks keeps the links that lead to something in the stage. Only following them all shows which those are.
func (s *stage) addLinks() error {
	for _, link := range s.links {
		// A link that is made through another would be somewhere else than its name says.
		if !slices.ContainsFunc(s.folders, func(f *tar.Header) bool { return f.Name == filepath.Dir(link.Name) }) {
			return fmt.Errorf("the pod sent the link %q without its folder", link.Name)
		}
		if err := s.root.Symlink(link.Linkname, link.Name); err != nil {
			return err
		}
	}
	for _, link := range s.links {
		if _, err := s.root.Stat(link.Name); err == nil {
			continue
		}
		s.warn("the link %q is left out: %q is not in the folder", link.Name, link.Linkname)
		if err := s.root.Remove(link.Name); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) moveTo(target string) error {
	if len(s.folders) == 0 {
		return merge(filepath.Join(s.root.Name(), loneFile), target, func(string) {})
	}
	existing := map[string]bool{}
	if err := merge(s.root.Name(), target, func(folder string) { existing[folder] = true }); err != nil {
		return err
	}
	for _, folder := range slices.Backward(s.folders) {
		//nolint:gosec // add has checked the name, and made a folder of it.
		if name := filepath.Join(target, folder.Name); !existing[name] {
			if err := os.Chmod(name, folder.FileInfo().Mode().Perm()); err != nil {
				return err
			}
		}
	}
	return nil
}

// merge moves a file or folder over what is there, and tells of each folder that was. It follows no link.
func merge(from, to string, existed func(folder string)) error {
	moved, err := os.Lstat(from)
	if err != nil {
		return err
	}
	switch there, err := os.Lstat(to); {
	case errors.Is(err, fs.ErrNotExist), err == nil && !there.IsDir() && !moved.IsDir():
		return os.Rename(from, to)
	case err != nil:
		return err
	case there.IsDir() != moved.IsDir():
		return fmt.Errorf("%q exists, and only one of it and its copy is a folder", to)
	}
	existed(to)
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		if err := merge(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), existed); err != nil {
			return err
		}
	}
	return err
}
