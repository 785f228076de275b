package record

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/model/runtimeenv"
)

var errNoSecrets = errors.New("the job's Secrets, which must be masked, cannot be read")

// jobSecrets has the values that the Secrets in a job's annotations give to Ray.
type jobSecrets struct {
	mu     sync.Mutex
	values redact.Secrets
	// readFor is the stage of the job that they cover, and retryAt when a Secret that was missing may be there.
	readFor string
	retryAt time.Time
}

// secretsStage changes with each attempt, and again once Ray has it, as a Secret may be edited until then.
// It is empty if there is nothing to read.
func secretsStage(job *rayv1.RayJob) string {
	rest, listed := job.Annotations[rayv1.AnnotationRuntimeEnvSecret], job.Annotations[rayv1.AnnotationEnvSecrets]
	if rest+listed == "" || job.Status.RayClusterName == "" && len(job.Status.Attempts) == 0 {
		return ""
	}
	return fmt.Sprint(rest, "/", listed, "/", job.Status.CurrentAttempt().Number, job.Status.JobStatus == "")
}

// read returns all the values so far, and whether they are all that the job has at its stage.
func (s *jobSecrets) read(ctx context.Context, r *Recorder, job *rayv1.RayJob) (_ redact.Secrets, all bool, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stage := secretsStage(job)
	if stage == "" || stage == s.readFor || time.Now().Before(s.retryAt) && job.Status.JobStatus == "" {
		return s.values, stage == "" || stage == s.readFor, nil
	}
	entries, _ := runtimeenv.ParseEnvSecrets(job.Annotations[rayv1.AnnotationEnvSecrets]) // Else it never runs.
	if name := job.Annotations[rayv1.AnnotationRuntimeEnvSecret]; name != "" {
		entries = append(entries, runtimeenv.EnvSecret{Secret: name, Key: rayv1.RuntimeEnvSecretKey})
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	missing := false
	for _, entry := range entries {
		secret, err := r.Core.Secrets(job.Namespace).Get(ctx, entry.Secret, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			missing = true
		case err != nil:
			return s.values, false, fmt.Errorf("%w: %w", errNoSecrets, err)
		default:
			s.values = s.values.With(secretValues(entry, secret.Data)...)
		}
	}
	if missing && job.Status.JobStatus == "" && !job.Status.JobDeploymentStatus.Finished() {
		s.retryAt = time.Now().Add(retryInterval)
		return s.values, false, nil
	}
	s.readFor = stage
	return s.values, true, nil
}

// secretValues takes all that becomes a variable. Of the rest of a runtime environment, which has the plain
// settings too, it takes what it would of runtimeEnvYAML.
func secretValues(entry runtimeenv.EnvSecret, data map[string][]byte) (values []string) {
	if entry.Variable == "" && entry.Key != "" {
		return redact.Spec(map[string]any{"runtimeEnvYAML": string(data[entry.Key])})
	}
	for key, value := range data {
		if entry.Key == "" || entry.Key == key {
			values = append(values, string(value), runtimeenv.Escape(string(value)))
		}
	}
	return values
}

// unreadJob is a job whose Secrets a cluster has yet to learn.
type unreadJob struct {
	job     *rayv1.RayJob
	secrets *jobSecrets
}

// seeJob takes a job that uses the cluster. It calls no API, as all handlers would wait for that.
func (c *cluster) seeJob(job *rayv1.RayJob) {
	c.addSecretsOf(job)
	if secretsStage(job) == "" {
		return
	}
	unread := &unreadJob{job, &jobSecrets{}}
	if run := c.recorder.runs.get(job.UID); run != nil {
		unread.secrets = &run.jobSecrets
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unreadJobs[job.UID] = unread
}

// learnJobSecrets must succeed before any of the cluster's text is stored.
func (c *cluster) learnJobSecrets(ctx context.Context) error {
	c.mu.Lock()
	unread := slices.Collect(maps.Values(c.unreadJobs))
	c.mu.Unlock()
	for _, next := range unread {
		values, all, err := next.secrets.read(ctx, c.recorder, next.job)
		if err != nil {
			return err
		}
		c.addSecrets(values...)
		c.mu.Lock()
		if all && c.unreadJobs[next.job.UID] == next {
			delete(c.unreadJobs, next.job.UID)
		}
		c.mu.Unlock()
	}
	return nil
}
