// Package importer stores the runs of KubeRay v1.7's history archive as history. Each session of Ray becomes
// a record, whose cursors say how far it has been copied. A run's document is written after its records, so
// an import that was killed shows nothing half done, and the next one goes on from there.
package importer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"gocloud.dev/blob"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	firstPause, maxPause = 50 * time.Millisecond, 30 * time.Second
	maxCause             = 200
)

// outcome is what became of a session. Most are reasons for skipping it.
type outcome string

const (
	imported     outcome = "imported"
	alreadyThere outcome = "already there"

	notWatched     outcome = "its namespace is not watched"
	noNamespace    outcome = "its namespace does not exist"
	newerNamespace outcome = "it is older than its namespace; see --import-into-newer-namespaces"
	tooOld         outcome = "it ended longer ago than --retention"
	noRoom         outcome = "the store is near --max-size"
	tooMany        outcome = "its run has too many later attempts"
	empty          outcome = "it has no logs and no events"
	unreadable     outcome = "its files cannot be read"
	oddFolder      outcome = "its folder is not in v1.7's layout"
)

// Namespaces reads them from Kubernetes.
type Namespaces interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.Namespace, error)
}

// Importer copies from an archive, which it only reads, to a store.
type Importer struct {
	Archive    *blob.Bucket
	Store      *store.Store
	Namespaces Namespaces
	// Watched are the namespaces to import, or none for all.
	Watched []string
	// IntoNewer gives a namespace also the runs from before it was created.
	IntoNewer bool
	// MaxAge is the store's. What ended longer ago is skipped, so what retention removes does not come back.
	MaxAge time.Duration
	// Full reports whether more would soon cost other history its room.
	Full func() bool
	// Stored is called for each run that is new or has changed.
	Stored func(context.Context, store.Tenant, types.UID)
}

// Summary counts Ray's sessions, each of which is one attempt of a run.
type Summary struct {
	Imported, AlreadyThere int
	// Skipped is by reason.
	Skipped map[string]int
	// BadFiles were left out, in whole or in part.
	BadFiles int
}

func (s *Summary) count(what outcome, sessions int) {
	switch {
	case what == imported:
		s.Imported += sessions
	case what == alreadyThere:
		s.AlreadyThere += sessions
	case sessions > 0:
		s.Skipped[string(what)] += sessions
	}
}

// pass is one walk through the archive.
type pass struct {
	*Importer
	source  source
	summary Summary
	// copied has the version of each record that was added to for the current run.
	copied map[types.UID]store.Cursor
}

// Run imports the newest runs first, and waits for whatever is down. It fails only if there is no archive, or
// when ctx ends.
func (i *Importer) Run(ctx context.Context) (Summary, error) {
	p := &pass{Importer: i, source: source{i.Archive}, summary: Summary{Skipped: map[string]int{}}}
	runs, odd, err := p.source.runs(ctx)
	p.summary.count(oddFolder, odd)
	for ; err == nil && len(runs) > 0; runs = runs[1:] {
		err = p.importRun(ctx, runs[0])
	}
	return p.summary, err
}

func (p *pass) importRun(ctx context.Context, sessions []session) error {
	name := sessions[0].run
	tenant, sessions, err := p.admit(ctx, sessions)
	if err != nil || len(sessions) == 0 {
		return err
	}
	run := &history.Run{
		ID:   idOf(tenant, name.kind, name.name, name.session),
		Kind: name.kind, Namespace: name.namespace, Name: name.name, Gone: true, Imported: true,
	}
	err = retry(ctx, "read the store", func() error {
		stored, err := p.Store.Run(ctx, tenant, run.ID)
		if err == nil {
			run = stored
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	p.copied = map[types.UID]store.Cursor{}
	for _, s := range slices.Backward(sessions) {
		result, err := p.importSession(ctx, tenant, run, s)
		if err != nil {
			return err
		}
		p.summary.count(result, 1)
	}
	if len(p.copied) == 0 {
		return nil
	}
	sumUp(run)
	if err := retry(ctx, "write to the store", func() error { return p.Store.PutRun(ctx, tenant, run) }); err != nil {
		return err
	}
	for record, version := range p.copied {
		if err := markCopied(ctx, p.Store, tenant, record, version); err != nil {
			return err
		}
	}
	p.Stored(ctx, tenant, run.ID)
	return nil
}

// admit returns the sessions of a run that belong to today's namespace of its name, and counts the others.
func (p *pass) admit(ctx context.Context, sessions []session) (none store.Tenant, _ []session, _ error) {
	name := sessions[0].run.namespace
	if len(p.Watched) > 0 && !slices.Contains(p.Watched, name) {
		p.summary.count(notWatched, len(sessions))
		return none, nil, nil
	}
	var namespace *corev1.Namespace
	err := retry(ctx, "read a namespace", func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if namespace, err = p.Namespaces.Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			namespace, err = nil, nil
		}
		return err
	})
	if err != nil {
		return none, nil, err
	}
	if namespace == nil {
		p.summary.count(noNamespace, len(sessions))
		return none, nil, nil
	}
	for !p.IntoNewer && len(sessions) > 0 && sessions[0].started.Before(namespace.CreationTimestamp.Time) {
		p.summary.count(newerNamespace, 1)
		sessions = sessions[1:]
	}
	surplus := max(0, len(sessions)-history.MaxListed)
	p.summary.count(tooMany, surplus)
	return store.Tenant{Namespace: name, UID: namespace.UID}, sessions[surplus:], nil
}

// importSession copies what the store lacks of a session, and puts its attempt into the run.
func (p *pass) importSession(ctx context.Context, tenant store.Tenant, run *history.Run, s session) (outcome, error) {
	files, err := p.source.contents(ctx, s)
	if err != nil {
		return "", err
	}
	c := &copier{source: p.source, session: s, files: files, record: idOf(tenant, s.prefix)}
	isOwn := func(attempt history.Attempt) bool { return attempt.Record == c.record }
	known := slices.ContainsFunc(run.Attempts, isOwn)
	switch old := time.Since(files.written) > p.MaxAge; {
	case known && old:
		return alreadyThere, nil
	case len(files.nodeWritten) == 0:
		return empty, nil
	case old:
		return tooOld, nil
	}
	if err := retry(ctx, "read the store", func() error { return c.recall(ctx, p.Store, tenant) }); err != nil {
		return "", err
	}
	switch {
	case known && (c.copied == files.version || c.trimmed):
		return alreadyThere, nil
	case p.Full():
		return noRoom, nil
	case !c.canRead(ctx):
		return unreadable, ctx.Err()
	}
	attempt, err := c.copy(ctx, p.Store, tenant)
	p.summary.BadFiles += c.badFiles + files.leftOut
	run.Attempts = append(slices.DeleteFunc(run.Attempts, isOwn), attempt)
	p.copied[c.record] = files.version
	return imported, err
}

// sumUp numbers a run's attempts, and gives it the end of the last.
func sumUp(run *history.Run) {
	slices.SortStableFunc(run.Attempts, func(a, b history.Attempt) int { return a.Started.Compare(b.Started) })
	run.Attempts = run.Attempts[max(0, len(run.Attempts)-history.MaxListed):]
	for i := range run.Attempts {
		run.Attempts[i].Number = int32(i + 1)
	}
	last := run.Attempts[len(run.Attempts)-1]
	cause, _, _ := strings.Cut(last.Message, "\n")
	run.Created, run.Ended = run.Attempts[0].Started, last.Ended
	run.Result, run.Cause = last.Result, raystatus.Clip(cause, maxCause)
}

// idOf returns a UUID of version 8, which is the same at each import.
func idOf(tenant store.Tenant, parts ...string) types.UID {
	sum := sha256.Sum256([]byte(string(tenant.UID) + "/" + strings.Join(parts, "/")))
	sum[6], sum[8] = sum[6]&0x0f|0x80, sum[8]&0x3f|0x80
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]))
}

// retry fails only when ctx ends.
func retry(ctx context.Context, what string, try func() error) error {
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		err := try()
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if pause == firstPause {
			slog.Warn("The import waits, as it cannot "+what, "error", redact.URLs(err.Error()))
		}
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
	}
}
