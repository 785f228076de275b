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
	retryPause = 250 * time.Millisecond
	// While held, the file is read briskly and Ray is asked at leisure.
	releasePause  = 25 * time.Millisecond
	heldPause     = time.Second
	sessionPrefix = "session_"
)

// errHeld means that the job may not be submitted yet.
var errHeld = errors.New("held")

// ensureSubmitted returns once Ray has the job.
func (r *run) ensureSubmitted(ctx context.Context) error {
	for announced := false; ; {
		err := r.trySubmit(ctx)
		_, fromRay := errors.AsType[*ray.Error](err)
		switch {
		case errors.Is(err, errHeld):
			if !announced {
				r.out.say("INFO -- Waiting for the cluster to be ready for job '%s'.", r.submission.ID)
				announced = true
			}
			err = r.awaitRelease(ctx)
		case !fromRay:
			return err
		default:
			if err = r.endure(ctx, err); err == nil {
				err = sleep.For(ctx, retryPause)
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
	release, releaseErr := r.release()
	if releaseErr != nil {
		return releaseErr
	}
	// Any 404 will do, as a gateway may reword Ray's, and Ray itself refuses a second job of one ID.
	if statusCode(err) != http.StatusNotFound {
		return err
	}
	if strings.TrimSpace(r.submission.Entrypoint) == "" {
		return errors.New(`there is no entrypoint: give it after "--", with --entrypoint or in REMORA_ENTRYPOINT`)
	}
	if err := r.checkSession(ctx, release); err != nil {
		return err
	}
	switch err := r.client.Submit(ctx, r.submission); ray.KindOf(err) {
	case "":
		r.announce(true)
		return nil
	case ray.AlreadyExists:
		if r.owner() != "" {
			return err // The next try finds out whose it is.
		}
		r.announce(false)
		return nil
	case ray.Rejected:
		return errors.New("the job was rejected by Ray: " + err.Error())
	default:
		return err
	}
}

// attach takes up a job that Ray already has, unless it belongs to another RayJob or to none.
func (r *run) attach(job ray.Job) error {
	if r.owner() != "" && job.Metadata[ray.MetadataOwner] != r.owner() {
		return fmt.Errorf("the cluster already has another job with the ID '%s'", r.submission.ID)
	}
	r.announce(r.sentTo != nil)
	return nil
}

func (r *run) owner() string { return r.submission.Metadata[ray.MetadataOwner] }

func (r *run) announce(submittedHere bool) {
	r.failingSince = time.Time{}
	if submittedHere {
		r.out.say("SUCC -- Job '%s' submitted successfully", r.submission.ID)
		return
	}
	r.out.say("INFO -- Job '%s' has already been submitted, tailing logs.", r.submission.ID)
}

// checkSession refuses a head that has restarted, as it cannot know whether the job has run.
func (r *run) checkSession(ctx context.Context, release string) error {
	var want string
	if strings.HasPrefix(release, sessionPrefix) {
		want = release
	} else if r.sentTo != nil {
		want = *r.sentTo
	}
	version, err := r.client.Version(ctx)
	if err != nil && (want != "" || statusCode(err) != http.StatusNotFound) {
		return err
	}
	if want != "" && version.Session != want {
		return fmt.Errorf("the Ray head has restarted (%s is now %s); job '%s' may have run already, and is not submitted again",
			want, version.Session, r.submission.ID)
	}
	r.sentTo = &version.Session
	return nil
}

// release returns the release file's content, or errHeld while it has none.
func (r *run) release() (string, error) {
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
	return "", errHeld
}

// awaitRelease returns when the hold ends, or when it is time to ask Ray again.
func (r *run) awaitRelease(ctx context.Context) error {
	for range heldPause / releasePause {
		if err := sleep.For(ctx, releasePause); err != nil {
			return err
		}
		if _, err := r.release(); !errors.Is(err, errHeld) {
			return err
		}
	}
	return nil
}
