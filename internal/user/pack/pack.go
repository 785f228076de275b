// Package pack does for a runtime environment what Ray's own CLI does before it submits: it packs the
// local folders that the environment names, and reads its requirement files.
package pack

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// Package is an archive for Ray's package API.
type Package struct {
	// Name changes with the content, file modes included, and with nothing else.
	Name string
	// Source is the local path that it was made from.
	Source  string
	Content []byte
}

func newPackage(source string, content []byte) Package {
	digest := sha256.Sum256(content)
	return Package{fmt.Sprintf("_ray_pkg_%x.zip", digest[:20]), source, content}
}

// packFolder packs a folder. With a prefix, the archive holds its files in a folder of that name.
func (p *Packer) packFolder(ctx context.Context, w *walker, prefix string, excludes []string) (Package, error) {
	rules, err := parseRules("excludes", "", excludes)
	if err != nil {
		return Package{}, err
	}
	w.ignoreFiles, w.warn = p.ignoreFiles(), p.Warn
	if err := w.walk(rules); err != nil {
		return Package{}, err
	}
	return w.archive(ctx, prefix)
}

// packFile packs one Python file.
func packFile(ctx context.Context, file string, info os.FileInfo) (Package, error) {
	w := &walker{root: filepath.Dir(file), entries: []entry{{filepath.Base(file), info}}}
	packed, err := w.archive(ctx, "")
	packed.Source = file
	return packed, err
}

// readArchive takes a zip archive or a wheel as it is.
func readArchive(file string) (Package, error) {
	source, err := os.Open(file)
	if err != nil {
		return Package{}, err
	}
	defer source.Close()
	content, err := io.ReadAll(io.LimitReader(source, ray.MaxPackage))
	if len(content) == ray.MaxPackage {
		return Package{}, fmt.Errorf("%s is too large: Ray takes less than %d MiB", file, ray.MaxPackage>>20)
	}
	packed := newPackage(file, content)
	if filepath.Ext(file) == ".whl" { // pip reads a wheel's name.
		packed.Name = filepath.Base(file)
	}
	return packed, err
}

// zipEpoch stands for every file's time, which Ray does not restore.
var zipEpoch = time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)

func (w *walker) archive(ctx context.Context, prefix string) (Package, error) {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for _, e := range w.entries {
		header := &zip.FileHeader{Name: path.Join(prefix, e.name), Method: zip.Deflate, Modified: zipEpoch}
		if header.SetMode(e.info.Mode()); e.info.IsDir() {
			header.Name += "/"
		}
		member, err := archive.CreateHeader(header)
		if err == nil && !e.info.IsDir() {
			err = copyFile(member, w.path(e.name))
		}
		if err != nil {
			return Package{}, err
		}
		if ctx.Err() != nil {
			return Package{}, ctx.Err()
		}
	}
	if err := archive.Close(); err != nil {
		return Package{}, err
	}
	if content.Len() >= ray.MaxPackage { // Names take room too.
		w.size = int64(content.Len())
		return Package{}, w.tooLarge(false)
	}
	return newPackage(w.root, content.Bytes()), nil
}

// copyFile stops at the limit, as a file may have grown since it was measured.
func copyFile(to io.Writer, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	copied, err := io.Copy(to, io.LimitReader(file, ray.MaxPackage+1))
	if copied > ray.MaxPackage {
		return fmt.Errorf("%s is too large: Ray takes less than %d MiB", name, ray.MaxPackage>>20)
	}
	return err
}
