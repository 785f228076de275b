package pack

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

// Nothing in this file reads the disk or the environment, as a server runs it on a caller's say.

// These bound the memory that an upload's names take.
const (
	maxUploadedFiles = 20_000
	maxUploadedName  = 512
)

var errTooManyFiles = fmt.Errorf("a folder may have %d files", maxUploadedFiles)

// Upload packs files as they arrive. It must not be copied once it is used.
type Upload struct {
	content bytes.Buffer
	archive *zip.Writer
	names   map[string]bool
}

// Empty reports whether no file has been added.
func (u *Upload) Empty() bool { return u.archive == nil }

// Grow makes room for about so many bytes, as doubling it would take thrice the memory.
func (u *Upload) Grow(size int) { u.content.Grow(size + size/100) }

// Add packs a file under its path in the folder.
func (u *Upload) Add(name string, content io.Reader) error {
	name, err := uploadedName(name)
	switch {
	case err != nil:
		return err
	case u.names[name]:
		return fmt.Errorf("%q is sent twice; give each file's path in the folder as its file name", name)
	case len(u.names) == maxUploadedFiles:
		return errTooManyFiles
	case u.Empty():
		u.archive, u.names = zip.NewWriter(&u.content), map[string]bool{}
	}
	u.names[name] = true
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: zipEpoch}
	header.SetMode(0o644)
	member, err := u.archive.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(member, content)
	}
	return err
}

// Archive ends an upload that is not empty.
func (u *Upload) Archive() ([]byte, error) {
	err := u.archive.Close()
	return u.content.Bytes(), err
}

func uploadedName(name string) (string, error) {
	clean := path.Clean(name)
	if !fs.ValidPath(clean) || clean == "." || len(name) > maxUploadedName || strings.ContainsRune(name, 0) {
		return "", fmt.Errorf("%.100q is not a path of at most %d bytes inside the folder", name, maxUploadedName)
	}
	return clean, nil
}

// CheckArchive refuses what Ray could not unpack as a working directory. It unpacks nothing.
func CheckArchive(content []byte) error {
	const entrySignature = "PK\x01\x02"
	if bytes.Count(content, []byte(entrySignature)) > maxUploadedFiles { // The reader would list them all.
		return errTooManyFiles
	}
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return errors.New("it is not a zip file")
	}
	for _, file := range archive.File {
		if _, err := uploadedName(file.Name); err != nil && file.Name != "./" {
			return err
		}
	}
	return nil
}

// PrepareUploaded is Prepare for a working directory that came as an archive. It refuses all that names a file.
func PrepareUploaded(text string, archive []byte) (*Environment, error) {
	e, err := newPreparation(nil, text)
	if err != nil {
		return nil, err
	}
	if folder := e.fields["working_dir"]; folder != nil && folder != "." && folder != "./" {
		return nil, errors.New("working_dir must be left out, as it is the folder that is sent")
	}
	modules, err := e.stringList("py_modules")
	if err != nil {
		return nil, err
	}
	for i, location := range modules {
		if !isURI(location) {
			return nil, fmt.Errorf("py_modules[%d] must be a URI; a module in the folder is found without it", i)
		}
	}
	for _, tool := range []string{"pip", "uv"} {
		holder, key := e.requirements(tool)
		if _, isFile := holder[key].(string); isFile {
			return nil, fmt.Errorf("%s must list its packages; for a file in the folder, "+
				`write ["-r ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/requirements.txt"]`, tool)
		}
	}
	if e.condaFile() != "" {
		return nil, errors.New("conda must hold the environment, and not name a file")
	}
	e.fields["working_dir"] = e.addPackage(newPackage("the folder", archive))
	e.JSON, err = json.Marshal(e.fields)
	return &e.Environment, err
}
