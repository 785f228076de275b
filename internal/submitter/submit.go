package submitter

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	retryDelay = 250 * time.Millisecond
	// Until the job is released, the file is polled often, as that is cheap, and Ray seldom.
	filePollInterval = 25 * time.Millisecond
	rayPollInterval  = time.Second
	sessionPrefix    = "session_"
)

// errNotReleased means that the job may not be submitted yet.
var errNotReleased = errors.New("not released")

// ensureSubmitted returns once Ray has the job.
func (r *run) ensureSubmitted(ctx context.Context) error {
	for reported := false; ; {
		err := r.trySubmit(ctx)
		_, fromRay := errors.AsType[*ray.Error](err)
		switch {
		case errors.Is(err, errNotReleased):
			if !reported {
				r.out.Printf("INFO -- Waiting for the cluster to be ready for job '%s'.", r.submission.ID)
				reported = true
			}
			err = r.awaitRelease(ctx)
		case !fromRay:
			return err
		default:
			if err = r.retrier.RecordFailure(ctx, err); err == nil {
				err = sleep.For(ctx, retryDelay)
			}
		}
		if err != nil {
			return err
		}
	}
}

// trySubmit returns a *ray.Error for a call that failed, and any other error to give up.
func (r *run) trySubmit(ctx context.Context) error {
	job, err := r.client.Job(ctx, r.submission.ID)
	if err == nil {
		return r.attach(job)
	}
	if ray.KindOf(err) == ray.Unauthorized {
		return err
	}
	release, releaseErr := r.readRelease()
	if releaseErr != nil {
		return releaseErr
	}
	// Any 404 will do, as a gateway may reword Ray's, and Ray itself refuses a second job of one ID.
	if ray.CodeOf(err) != http.StatusNotFound {
		return err
	}
	if strings.TrimSpace(r.submission.Entrypoint) == "" {
		return errors.New(`there is no entrypoint: give it after "--", with --entrypoint or in REMORA_ENTRYPOINT`)
	}
	if err := r.pinSession(ctx, release); err != nil {
		return err
	}
	switch err := r.client.Submit(ctx, r.submission); ray.KindOf(err) {
	case "":
		r.reportSubmitted(true)
		return nil
	case ray.AlreadyExists:
		if r.owner() != "" {
			return err // The next try finds out whose it is.
		}
		r.reportSubmitted(false)
		return nil
	case ray.Rejected:
		return errors.New("the job was rejected by Ray: " + err.Error())
	default:
		return err
	}
}

// attach accepts a job that Ray already has, unless it belongs to another RayJob or to none.
func (r *run) attach(job ray.Job) error {
	if r.owner() != "" && job.Metadata[ray.MetadataOwner] != r.owner() {
		return fmt.Errorf("the cluster already has another job with the ID '%s'", r.submission.ID)
	}
	r.reportSubmitted(r.sentTo != nil)
	return nil
}

func (r *run) owner() string { return r.submission.Metadata[ray.MetadataOwner] }

func (r *run) reportSubmitted(submittedHere bool) {
	r.retrier.RecordSuccess()
	if submittedHere {
		r.out.Printf("SUCC -- Job '%s' submitted successfully", r.submission.ID)
		return
	}
	r.out.Printf("INFO -- Job '%s' has already been submitted, tailing logs.", r.submission.ID)
}

// pinSession records the session that the job goes to.
// It refuses a head that has restarted, as it cannot know whether the job has run.
func (r *run) pinSession(ctx context.Context, release string) error {
	var want string
	if strings.HasPrefix(release, sessionPrefix) {
		want = release
	} else if r.sentTo != nil {
		want = *r.sentTo
	}
	version, err := r.client.Version(ctx)
	if err != nil && (want != "" || ray.CodeOf(err) != http.StatusNotFound) {
		return err
	}
	if want != "" && version.Session != want {
		return fmt.Errorf("the Ray head has restarted (%s is now %s); "+
			"job '%s' may have run already, and is not submitted again", want, version.Session, r.submission.ID)
	}
	r.sentTo = &version.Session
	return nil
}

// readRelease returns the release file's content, or errNotReleased while it has none.
func (r *run) readRelease() (string, error) {
	if r.releaseFile == "" {
		return "", nil
	}
	content, err := os.ReadFile(r.releaseFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("--release-file: %w", err)
	}
	if release := strings.TrimSpace(string(content)); release != "" {
		return release, nil
	}
	return "", errNotReleased
}

// awaitRelease returns when the job is released, or when it is time to poll Ray again.
func (r *run) awaitRelease(ctx context.Context) error {
	for range rayPollInterval / filePollInterval {
		if err := sleep.For(ctx, filePollInterval); err != nil {
			return err
		}
		if _, err := r.readRelease(); !errors.Is(err, errNotReleased) {
			return err
		}
	}
	return nil
}
