package console

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/submit"
	"github.com/remora-ray/remora/internal/user/view"
)

// formDefaults are what the form shows in its empty fields.
var formDefaults = map[string]string{
	"rayVersion": build.DefaultRayVersion,
	"image":      build.DefaultImage(build.DefaultRayVersion),
	"cpu":        build.DefaultCPU,
	"memory":     build.DefaultMemory,
}

// A form is a new job or cluster, as it was typed.
type form struct {
	jobFields
	Name         string `json:"name"`
	Namespace    string `json:"namespace"`
	RayVersion   string `json:"rayVersion"`
	Image        string `json:"image"`
	TokenAuth    string `json:"tokenAuth"`
	RunAsUser    string `json:"runAsUser"`
	HeadCPU      string `json:"headCPU"`
	HeadMemory   string `json:"headMemory"`
	HeadGPU      string `json:"headGPU"`
	WorkerCPU    string `json:"workerCPU"`
	WorkerMemory string `json:"workerMemory"`
	WorkerGPU    string `json:"workerGPU"`
	Workers      string `json:"workers"`
	Autoscale    bool   `json:"autoscale"`
	MinWorkers   string `json:"minWorkers"`
	MaxWorkers   string `json:"maxWorkers"`
	Queue        string `json:"queue"`
	// These have an entry on each line.
	Secrets          string `json:"secrets"`
	Volumes          string `json:"volumes"`
	ImagePullSecrets string `json:"imagePullSecrets"`
	Tolerations      string `json:"tolerations"`
}

// formWords are the form's labels, with that of the section where two fields share one.
var formWords = build.Words{
	"name": "Name", "entrypoint": "Command", "runtime-env": "Runtime environment", "ray-cluster": "Existing cluster",
	"ray-version": "Version", "image": "Image", "run-as-user": "User ID",
	"head.cpu": "Head CPUs", "head.memory": "Head Memory", "head.gpu": "Head GPUs",
	"worker.cpu": "Workers CPUs", "worker.memory": "Workers Memory", "worker.gpu": "Workers GPUs",
	"worker.replicas": "Workers", "worker.min-replicas": "Minimum", "worker.max-replicas": "Maximum",
	"env": "Variables", "pip": "Pip packages", "secrets": "Secrets", "pool": "Pool", "priority": "Priority",
	"retries": "Retries", "deadline": "Deadline", "queue": "Kueue queue", "volumes": "Volumes",
	"image-pull-secrets": "Image pull secrets", "tolerations": "Tolerations",
}

// parseCount returns nil for an empty field.
func parseCount(option, text string) (*int32, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil
	}
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || number < 0 {
		return nil, view.Refuse("%s: %q is not a whole number from 0 to 2147483647", formWords[option], text)
	}
	return new(int32(number)), nil
}

// options reads the fields that are visible.
func (f *form) options() (options build.JobOptions, invalid error) {
	if options, invalid = f.jobFields.options(); invalid != nil {
		return options, invalid
	}
	options.ClusterOptions = build.ClusterOptions{
		Name: strings.TrimSpace(f.Name), Namespace: strings.TrimSpace(f.Namespace), Words: formWords,
		RayVersion: f.RayVersion, Image: f.Image, Secrets: linesOf(f.Secrets),
		Head: build.NodeOptions{CPU: f.HeadCPU, Memory: f.HeadMemory, GPU: f.HeadGPU},
	}
	if problems := validation.IsDNS1123Label(options.Namespace); len(problems) > 0 {
		return options, view.Refuse("Namespace: must be lower-case letters, digits and dashes")
	}
	if options.ExistingCluster != "" || options.Pool != "" {
		return options, nil
	}
	options.Queue, options.Volumes = strings.TrimSpace(f.Queue), linesOf(f.Volumes)
	options.ImagePullSecrets, options.Tolerations = linesOf(f.ImagePullSecrets), linesOf(f.Tolerations)
	if f.TokenAuth != "" {
		token, err := strconv.ParseBool(f.TokenAuth)
		if options.TokenAuth = &token; err != nil {
			return options, view.Refuse("Token: must be true, false or empty")
		}
	}
	count := func(option, text string) *int32 {
		number, err := parseCount(option, text)
		invalid = cmp.Or(invalid, err)
		return number
	}
	options.RunAsUser = count("run-as-user", f.RunAsUser)
	workers := build.GroupOptions{
		NodeOptions: build.NodeOptions{CPU: f.WorkerCPU, Memory: f.WorkerMemory, GPU: f.WorkerGPU},
		Replicas:    count("worker.replicas", f.Workers),
	}
	if f.Autoscale {
		options.Autoscaler.Version = "v2"
		workers.MinReplicas = count("worker.min-replicas", f.MinWorkers)
		workers.MaxReplicas = count("worker.max-replicas", f.MaxWorkers)
	}
	options.WorkerGroups = []build.GroupOptions{workers}
	return options, invalid
}

// build returns the form's object, and the options that it was built from.
func (f *form) build(kind view.Kind) (object client.Object, options build.JobOptions, err error) {
	switch options, err = f.options(); {
	case err != nil:
	case kind == view.Cluster:
		object, err = build.Cluster(options.ClusterOptions)
	case kind == view.Job:
		object, err = build.Job(options)
	default:
		err = view.Refuse("only a job or a cluster can be made from a form")
	}
	return object, options, err
}

// A draft is a form's object as it is to be created in its namespace.
type draft struct {
	object client.Object
	// notes say what the namespace has changed.
	notes []string
	// secretEnv is the part of a job's runtime environment that goes in a Secret, or nil.
	secretEnv json.RawMessage
}

func (c *Console) draft(ctx context.Context, kind view.Kind, f *form) (draft, error) {
	object, options, err := f.build(kind)
	d := draft{object: object}
	if job, isJob := object.(*rayv1.RayJob); isJob && err == nil {
		d.secretEnv, err = takeAdditions(job, &options)
	}
	if err == nil {
		d.notes, err = c.client(ctx).Fit(ctx, object, &options.ClusterOptions)
	}
	return d, err
}

// A preview has the YAML of a form, or its problem.
type preview struct {
	YAML    string `json:"yaml"`
	Problem string `json:"problem,omitempty"`
	// Notes say what the namespace has changed, or will block.
	Notes []string `json:"notes,omitempty"`
	// Refusal says that the user may not create the object in that namespace.
	Refusal string `json:"refusal,omitempty"`
}

func (c *Console) preview(ctx context.Context, r *http.Request, f form) (preview, error) {
	kind, _ := view.ParseKind(r.PathValue("kind"))
	d, err := c.draft(ctx, kind, &f)
	p, rights := preview{Notes: d.notes}, []ops.Right{ops.CreateRight(kind)}
	if d.secretEnv != nil {
		p.Notes = append(p.Notes, "Variables and pip packages go in a Secret of the job's, so the YAML lacks them.")
		rights = append(rights, ops.Right{Verb: "create", Resource: "secrets"})
	}
	if err == nil {
		var text []byte
		text, err = view.YAML(d.object)
		p.YAML = string(text)
	}
	p.Problem = explain(err)

	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	err = c.client(ctx).Permitted(ctx, strings.TrimSpace(f.Namespace), rights...)
	if apierrors.IsForbidden(err) {
		p.Refusal = err.Error()
	} else if c.team != nil && p.Problem == "" {
		if err := c.team.Covers(strings.TrimSpace(f.Namespace)); err != nil {
			p.Notes = append(p.Notes, err.Error())
		}
	}
	return p, nil
}

func (c *Console) create(ctx context.Context, r *http.Request, f form) (ref, error) {
	kind, _ := view.ParseKind(r.PathValue("kind"))
	d, err := c.draft(ctx, kind, &f)
	if err != nil {
		return ref{}, err
	}
	created := refTo(view.RefOf(d.object))
	if job, isJob := d.object.(*rayv1.RayJob); isJob {
		stored := submit.Stored{Job: job, RuntimeEnv: d.secretEnv}
		return created, stored.Create(ctx, c.client(ctx), job)
	}
	return created, c.client(ctx).Create(ctx, d.object)
}
