package submit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/pack"
	"github.com/remora-ray/remora/internal/user/past"
)

const (
	// serverTimeout is how long the server may take to answer, beside the time that an upload takes at slowestUpload.
	serverTimeout = 15 * time.Second
	slowestUpload = 20 << 10 // Bytes a second.
)

// Why a request takes the direct route even where there is a server.
var (
	errAddress = errors.New("--address sends the job straight to Ray")
	errMemory  = errors.New("a RayJob has no field for --entrypoint-memory")
)

// A Sayer tells the user what was sent.
type Sayer interface {
	Say(format string, args ...any)
	Progress(doing string)
}

// Stored is a template for jobs whose packages the server has, and which the operator submits.
type Stored struct {
	// Job is in HTTPMode. It has no spec.jobId, so that its copies can share a cluster.
	Job *rayv1.RayJob
	// RuntimeEnv is the part of the runtime environment that goes in a Secret. It is nil if there is none.
	RuntimeEnv json.RawMessage
}

// Store gives a request's packages to the server. It creates nothing, and leaves the request as it is.
func Store(ctx context.Context, c *ops.Client, request Request, report Sayer) (*Stored, error) {
	stored, err := newStored(&request)
	if err != nil {
		return nil, err
	}
	job := stored.Job
	var user string
	checks, checking := errgroup.WithContext(ctx)
	checks.Go(func() error {
		user, _ = c.User(checking) // Without it, each job's creation asks again.
		return nil
	})
	var secretErr error
	if stored.RuntimeEnv != nil {
		checks.Go(func() error {
			secretErr = c.Kube.Create(checking, stored.secret(job), client.DryRunAll)
			return nil
		})
	}
	// Retries of a job without packages take only the operator.
	if len(request.Packages) > 0 || !retries(job) || job.Annotations[rayv1.AnnotationOutputs] != "" {
		checks.Go(func() error { return hasPackages(checking, c, job.Namespace, nil) })
	}
	if err := checks.Wait(); err != nil {
		return nil, err
	}
	if secretErr != nil {
		return nil, fmt.Errorf("its runtime environment needs a Secret: %w", secretErr)
	}
	var refs []string
	for _, packed := range request.Packages {
		ref, err := storePackage(ctx, c, &request, packed, report)
		if err != nil {
			return nil, err
		}
		refs = append(refs, ref)
	}
	annotate(job, rayv1.AnnotationPackages, strings.Join(refs, ","))
	annotate(job, rayv1.AnnotationSubmittedBy, user)
	return stored, nil
}

// newStored moves into the RayJob what the direct route would send to Ray.
func newStored(request *Request) (_ *Stored, err error) {
	submission := &request.Submission
	switch {
	case request.Address != nil:
		return nil, errAddress
	case submission.Memory > 0:
		return nil, errMemory
	}
	stored := &Stored{Job: request.Job.DeepCopy()}
	spec := &stored.Job.Spec
	if spec.RuntimeEnvYAML, stored.RuntimeEnv, err = splitEnvironment(request); err != nil {
		return nil, err
	}
	spec.SubmissionMode, spec.JobID = rayv1.HTTPMode, ""
	spec.Entrypoint, spec.Metadata = submission.Entrypoint, submission.Metadata
	spec.EntrypointNumCpus, spec.EntrypointNumGpus = submission.NumCPUs, submission.NumGPUs
	if spec.EntrypointResources = ""; len(submission.Resources) > 0 {
		resources, _ := json.Marshal(submission.Resources) // They came from JSON.
		spec.EntrypointResources = string(resources)
	}
	annotate(stored.Job, ops.AnnotationFromSubmit, "true")
	return stored, build.ValidateJob(stored.Job)
}

func retries(job *rayv1.RayJob) bool {
	return job.Spec.BackoffLimit != nil && *job.Spec.BackoffLimit > 0
}

// annotate sets an annotation, or with "" removes it.
func annotate(job *rayv1.RayJob, key, value string) {
	if delete(job.Annotations, key); value != "" {
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, key, value)
	}
}

// hasPackages without refs tells whether the server answers.
func hasPackages(ctx context.Context, c *ops.Client, namespace string, refs []string) error {
	_, err := past.Within(ctx, serverTimeout, func(ctx context.Context, refs []string) (struct{}, error) {
		return struct{}{}, c.History.HasPackages(ctx, namespace, refs)
	}, refs)
	return err
}

func storePackage(
	ctx context.Context, c *ops.Client, request *Request, packed pack.Package, report Sayer,
) (ref string, _ error) {
	what := describe(packed, request.Verbose)
	report.Progress("Uploading " + what)
	defer report.Progress("")
	timeout := serverTimeout + time.Duration(len(packed.Content)/slowestUpload)*time.Second
	stored, err := past.Within(ctx, timeout, func(ctx context.Context, content []byte) (past.StoredPackage, error) {
		return c.History.StorePackage(ctx, request.Job.Namespace, packed.Name, content)
	}, packed.Content)
	switch {
	case err != nil:
		return "", fmt.Errorf("store %s: %w", sourceName(packed), err)
	case stored.SentBytes == 0:
		report.Say("The server already has %s.", what)
	case stored.SentBytes < int64(len(packed.Content)):
		report.Say("Stored %s, and sent only what changed (%s).", what, pack.Size(stored.SentBytes))
	default:
		report.Say("Stored %s.", what)
	}
	return stored.Ref, nil
}

func describe(packed pack.Package, verbose bool) string {
	what := fmt.Sprintf("%s (%s)", sourceName(packed), pack.Size(int64(len(packed.Content))))
	if verbose {
		what += " as " + packed.Name
	}
	return what
}

// sourceName is the path as the user gave it, unless that is as bare as ".".
func sourceName(packed pack.Package) string {
	absolute, err := filepath.Abs(packed.Source)
	if base := filepath.Base(packed.Source); err != nil || base != "." && base != ".." {
		return packed.Source
	}
	return "the folder " + filepath.Base(absolute)
}

// Create creates a copy of s.Job, which the caller may have changed, and then its Secret. Once begun, it is not
// cancelled, as the job cannot run without that.
func (s *Stored) Create(ctx context.Context, c *ops.Client, job *rayv1.RayJob) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var secret *corev1.Secret
	if s.RuntimeEnv != nil {
		secret = s.secret(job)
		annotate(job, rayv1.AnnotationRuntimeEnvSecret, secret.Name)
	}
	if err := createObject(ctx, c, job); err != nil || secret == nil {
		return err
	}
	secret.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: rayv1.GroupVersion.String(), Kind: rayv1.KindRayJob, Name: job.Name, UID: job.UID},
	}
	err := createObject(ctx, c, secret)
	if err == nil {
		return nil
	}
	err = fmt.Errorf("create the Secret for the runtime environment: %w", err)
	if deleteErr := deleteJob(ctx, c, job); deleteErr != nil {
		return fmt.Errorf("%w\nrayjob/%s cannot run without it, and could not be deleted: %w", err, job.Name, deleteErr)
	}
	return err
}

// secret has a new name each time, as that of a deleted job of the same name may still be there.
func (s *Stored) secret(job *rayv1.RayJob) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: job.Name + "-env-" + rand.String(5)},
		Data:       map[string][]byte{rayv1.RuntimeEnvSecretKey: s.RuntimeEnv},
	}
}
