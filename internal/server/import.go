package server

import (
	"context"
	"log/slog"

	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/server/archive"
	"github.com/remora-ray/remora/internal/server/importer"
	"github.com/remora-ray/remora/internal/server/store"
)

// importShare is how much of --max-size may be in use for an import to go on. What is imported is the newest
// in the store, so at the limit it would push out what was recorded.
const importShare = 0.8

// importArchive does what --import asks. Whatever goes wrong is only logged.
func importArchive(
	ctx context.Context, s *settings, namespaces importer.Namespaces, stored *store.Store, runs *archive.Archive,
) {
	if s.importURL == "" {
		return
	}
	bucket, err := importer.Open(ctx, s.importURL)
	var summary importer.Summary
	if err == nil {
		defer bucket.Close()
		slog.Info("Importing KubeRay's archive")
		summary, err = (&importer.Importer{
			Archive: bucket, Store: stored, Namespaces: namespaces, Watched: s.watched, IntoNewer: s.importIntoNewer,
			MaxAge: s.retention, Stored: runs.Prepare,
			Full: func() bool { return float64(stored.Size()) > importShare*float64(s.maxSize.Value()) },
		}).Run(ctx)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		slog.Error("Cannot import from the URL of --import", "error", redact.URLs(err.Error()))
	default:
		slog.Info("Imported the sessions of KubeRay's archive", "imported", summary.Imported,
			"alreadyThere", summary.AlreadyThere, "skipped", summary.Skipped, "badFiles", summary.BadFiles)
	}
}
