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
	"strings"
)

const (
	kindScript   = `if [ -d "$1" ]; then printf folder; elif [ -e "$1" ]; then printf file; fi`
	unpackScript = `mkdir -p "$1"; cd "$1"; tar -xpf -`
)

// Upload copies a local file or folder into the container. Links within a folder stay links.
func (c Copier) Upload(ctx context.Context, source, destination string) (total Total, _ error) {
	info, err := os.Stat(source)
	if err != nil {
		return total, err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return total, fmt.Errorf("%s is neither a file nor a folder", source)
	}
	kind, err := c.ask(ctx, kindScript, destination, nil)
	folder, name := destination, ownName(filepath.Base(source))
	switch {
	case err != nil:
		return total, err
	case kind == "file" && info.IsDir():
		return total, fmt.Errorf("%s is a file, so a folder cannot take its place", destination)
	case kind != "folder" && !strings.HasSuffix(destination, "/"):
		folder, name = path.Split(destination)
	}

	from, to := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := c.pack(tar.NewWriter(to), source, name, &total)
		to.CloseWithError(err)
		packed <- err
	}()
	_, err = c.ask(ctx, unpackScript, folder, from)
	_ = from.Close()
	if packErr := <-packed; !errors.Is(packErr, io.ErrClosedPipe) || err == nil {
		err = cmp.Or(packErr, err)
	}
	if err != nil {
		err = fmt.Errorf("%w\nThe pod may have a part of it", err)
	}
	return total, err
}

// ownName returns the name that a source gets in a folder. With ".", it is its content that goes there.
func ownName(base string) string {
	if base == ".." || base == "~" || strings.Trim(base, `/\`) == "" {
		return "."
	}
	return base
}

// ask runs a script that prints little, and returns that.
func (c Copier) ask(ctx context.Context, script, path string, in io.Reader) (string, error) {
	var out tail
	if err := c.run(ctx, script, path, in, &out); err != nil {
		return "", err
	}
	return out.beforeMark()
}

func (c Copier) pack(archive *tar.Writer, source, name string, total *Total) error {
	source, err := filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	err = filepath.Walk(source, func(file string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		relative, err := filepath.Rel(source, file)
		if member := path.Join(name, filepath.ToSlash(relative)); err == nil && member != "." {
			return c.packOne(archive, file, member, info, total)
		}
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

func (c Copier) packOne(archive *tar.Writer, file, name string, info fs.FileInfo, total *Total) (err error) {
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch info.Mode().Type() {
	case 0:
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(file); err != nil {
			return err
		}
	default:
		c.Warn("%q is left out: it is not a file, a folder or a link", file)
		return nil
	}
	if header.Typeflag != tar.TypeReg {
		return archive.WriteHeader(header)
	}
	content, err := os.Open(file) // Before its header, which makes tar empty the pod's file of that name.
	if err != nil {
		return err
	}
	defer content.Close()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	size, err := io.Copy(archive, content)
	if errors.Is(err, tar.ErrWriteTooLong) || err == nil && size != header.Size {
		return fmt.Errorf("%s changed while it was read", file)
	}
	total.add(size)
	return err
}
