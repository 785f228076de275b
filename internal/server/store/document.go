package store

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/history"
)

const (
	runsFolder     = "runs"
	documentSuffix = ".json.zst"
	// parallelReads is how many small objects one caller reads at once.
	parallelReads = 32
)

// storedRun is one version of a run's document.
type storedRun struct {
	object
	stamp int64
	// brief is what a list shows of it. It is nil until the document has been read.
	brief *history.Run
	// lost says that it is damaged or gone, so that lists do not ask for it again.
	lost bool
}

func encodeDocument(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	return encoder.EncodeAll(text, nil), err
}

// getDocument takes a damaged document for a missing one, so that it can be written again.
func (s *Store) getDocument(ctx context.Context, key string, value any) error {
	data, err := s.bucket.get(ctx, key, 0, -1)
	if err == nil && decodeDocument(data, value) != nil {
		slog.Warn("The store has a damaged document", "key", key)
		return ErrNotFound
	}
	return err
}

func decodeDocument(data []byte, value any) error {
	text, err := decoder.DecodeAll(data, nil)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

// Run reads a whole run, or returns ErrNotFound.
func (s *Store) Run(ctx context.Context, tenant Tenant, id types.UID) (*history.Run, error) {
	// A version that is missing may just have been replaced.
	for tried := (*storedRun)(nil); ; {
		var stored *storedRun
		s.mu.Lock()
		if held := s.tenants[tenant]; held != nil {
			stored = held.runs[id]
		}
		s.mu.Unlock()
		if stored == nil || stored == tried {
			return nil, ErrNotFound
		}
		if run, err := s.readRun(ctx, stored); !errors.Is(err, ErrNotFound) {
			return run, err
		}
		tried = stored
	}
}

func (s *Store) readRun(ctx context.Context, stored *storedRun) (*history.Run, error) {
	run := &history.Run{}
	err := s.getDocument(ctx, stored.key, run)
	s.mu.Lock()
	defer s.mu.Unlock()
	if stored.lost = errors.Is(err, ErrNotFound); err != nil {
		return nil, err
	}
	stored.brief = briefOf(*run)
	return run, nil
}

// Runs lists a tenant's runs without their long parts, in no order. Nothing in them may be changed.
func (s *Store) Runs(ctx context.Context, tenant Tenant) ([]*history.Run, error) {
	runs, unread := s.briefs(tenant)
	if len(unread) == 0 {
		return runs, nil
	}
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for _, stored := range unread {
		reads.Go(func() error {
			if _, err := s.readRun(ctx, stored); !errors.Is(err, ErrNotFound) {
				return err
			}
			return nil
		})
	}
	err := reads.Wait()
	runs, _ = s.briefs(tenant)
	return runs, err
}

func (s *Store) briefs(tenant Tenant) (runs []*history.Run, unread []*storedRun) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tenants[tenant] == nil {
		return nil, nil
	}
	for _, stored := range s.tenants[tenant].runs {
		switch {
		case stored.lost:
		case stored.brief == nil:
			unread = append(unread, stored)
		default:
			runs = append(runs, stored.brief)
		}
	}
	return runs, unread
}

func briefOf(run history.Run) *history.Run {
	run.Spec, run.Annotations, run.Events, run.Attempts = nil, nil, nil, slices.Clone(run.Attempts)
	for i := range run.Attempts {
		run.Attempts[i].Message, run.Attempts[i].LogTail = "", ""
	}
	return &run
}
