package archive

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/flate"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/store"
)

// Download writes a zip file with a run's description and the logs of one attempt, or with 0 of all.
func (r *Run) Download(ctx context.Context, number int32, detail history.Detail, out io.Writer) error {
	files := zip.NewWriter(out)
	compressor, _ := flate.NewWriter(nil, flate.BestSpeed) // The level is valid.
	files.RegisterCompressor(zip.Deflate, func(to io.Writer) (io.WriteCloser, error) {
		compressor.Reset(to)
		return compressor, nil
	})
	create := func(name string, modified time.Time) (io.Writer, error) {
		return files.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: modified})
	}
	file, err := create("run.json", cmp.Or(r.Ended, r.Created))
	if err != nil {
		return err
	}
	description := json.NewEncoder(file)
	description.SetIndent("", "  ")
	if err := description.Encode(detail); err != nil {
		return err
	}
	err = r.eachLogs(ctx, number, func(l *logs) error {
		if note := l.missingFiles(); note != "" {
			file, err := create(fmt.Sprintf("attempt-%d/MISSING.txt", l.Number), time.Now())
			if err == nil {
				_, err = io.WriteString(file, note+"\n")
			}
			if err != nil {
				return err
			}
		}
		for _, path := range l.paths {
			modified := time.UnixMilli(l.view.Extent(store.LogStreams + path).Time)
			file, err := create(fmt.Sprintf("attempt-%d/%s", l.Number, path), modified)
			if err == nil {
				_, err = l.readAsFile(ctx, path, func(text []byte) error {
					_, err := file.Write(text)
					return err
				})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return files.Close()
}
