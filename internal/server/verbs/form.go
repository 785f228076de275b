package verbs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/model/yamljson"
	"github.com/remora-ray/remora/internal/user/pack"
)

// form is what a submission sends.
type form struct {
	job, archive []byte
	files        pack.Upload
}

// readForm keeps all in memory, as there is no disk to write to.
func readForm(r *http.Request) (*form, error) {
	f := &form{}
	err := f.read(r)
	if _, is := errors.AsType[*http.MaxBytesError](err); is {
		return nil, errTooLarge()
	} else if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return f, nil
}

func (f *form) read(r *http.Request) error {
	parts, err := r.MultipartReader()
	if err != nil {
		return errors.New("the body must be multipart/form-data, with the parts job, and zip or file")
	}
	for {
		part, err := parts.NextPart()
		if err == io.EOF { // A wrapped one says that the body was cut short.
			break
		} else if err != nil {
			return fmt.Errorf("the body cannot be read: %w", err)
		}
		if err := f.add(part, r.ContentLength); err != nil {
			return fmt.Errorf("%.64s: %w", part.FormName(), err)
		}
	}
	switch {
	case f.job == nil:
		return errors.New("job: this part must hold a RayJob in JSON or YAML")
	case f.archive == nil && f.files.Empty():
		return errors.New("zip, file: send the folder either as one part zip, or as a part file for each file")
	case f.archive == nil:
		f.archive, err = f.files.Archive()
	}
	return err
}

func (f *form) add(part *multipart.Part, bodyLength int64) (err error) {
	switch name := part.FormName(); {
	case name == "job" && f.job == nil:
		f.job, err = yamljson.ReadText(part)
		return err
	case name == "zip" && f.archive == nil && f.files.Empty():
		content := bytes.NewBuffer(make([]byte, 0, max(bodyLength, 0)+bytes.MinRead))
		if _, err := content.ReadFrom(part); err != nil {
			return err
		}
		f.archive = content.Bytes()
		return pack.CheckArchive(f.archive)
	case name == "file" && f.archive == nil:
		if f.files.Empty() {
			f.files.Grow(int(max(bodyLength, 0)))
		}
		// FileName would drop the folders.
		_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		return f.files.Add(disposition["filename"], part)
	}
	return errors.New("a submission has one part job, and one part zip or any number of parts file")
}
