package console

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/ops"
)

// formDefaults are what the form shows in its empty fields.
var formDefaults = map[string]string{
	"rayVersion": ops.DefaultRayVersion, "image": ops.DefaultImage(ops.DefaultRayVersion), "cpu": ops.DefaultCPU, "memory": ops.DefaultMemory,
}

// A form is a new job or cluster, as it was typed.
type form struct {
	Name            string `json:"name"`
	Namespace       string `json:"namespace"`
	Entrypoint      string `json:"entrypoint"`
	RuntimeEnv      string `json:"runtimeEnv"`
	ExistingCluster string `json:"existingCluster"`
	KeepCluster     bool   `json:"keepCluster"`
	RayVersion      string `json:"rayVersion"`
	Image           string `json:"image"`
	TokenAuth       bool   `json:"tokenAuth"`
	HeadCPU         string `json:"headCPU"`
	HeadMemory      string `json:"headMemory"`
	HeadGPU         string `json:"headGPU"`
	WorkerCPU       string `json:"workerCPU"`
	WorkerMemory    string `json:"workerMemory"`
	WorkerGPU       string `json:"workerGPU"`
	Workers         string `json:"workers"`
	Autoscale       bool   `json:"autoscale"`
	MinWorkers      string `json:"minWorkers"`
	MaxWorkers      string `json:"maxWorkers"`
}

func (f *form) build(kind ops.Kind) (client.Object, error) {
	options := ops.ClusterOptions{
		Name: strings.TrimSpace(f.Name), Namespace: strings.TrimSpace(f.Namespace), RayVersion: f.RayVersion, Image: f.Image, TokenAuth: f.TokenAuth,
		Head: ops.NodeOptions{CPU: f.HeadCPU, Memory: f.HeadMemory, GPU: f.HeadGPU},
	}
	var wrong error
	if problems := validation.IsDNS1123Label(options.Namespace); len(problems) > 0 {
		wrong = refuse("namespace: must be lower-case letters, digits and dashes")
	}
	count := func(label, text string) *int32 {
		if text = strings.TrimSpace(text); text == "" {
			return nil
		}
		number, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			wrong = refuse(fmt.Sprintf("%s: %q is not a whole number below 2147483648", label, text))
		}
		return new(int32(number))
	}
	existing := strings.TrimSpace(f.ExistingCluster)
	if existing == "" {
		workers := ops.GroupOptions{NodeOptions: ops.NodeOptions{CPU: f.WorkerCPU, Memory: f.WorkerMemory, GPU: f.WorkerGPU}, Replicas: count("workers", f.Workers)}
		if f.Autoscale {
			options.Autoscaler.Version = "v2"
			workers.MinReplicas, workers.MaxReplicas = count("minimum", f.MinWorkers), count("maximum", f.MaxWorkers)
		}
		options.WorkerGroups = []ops.GroupOptions{workers}
	}
	switch {
	case wrong != nil:
		return nil, wrong
	case kind == ops.Cluster:
		return ops.BuildCluster(options)
	case kind == ops.Job:
		return ops.BuildJob(ops.JobOptions{
			ClusterOptions: options, Entrypoint: f.Entrypoint, RuntimeEnvYAML: f.RuntimeEnv, ExistingCluster: existing, KeepCluster: f.KeepCluster,
		})
	default:
		return nil, refuse("only a job or a cluster can be made from a form")
	}
}

// A preview has the YAML of a form, or its problem.
type preview struct {
	YAML    string `json:"yaml"`
	Problem string `json:"problem,omitempty"`
	// Refusal says that the user may not create the object in that namespace.
	Refusal string `json:"refusal,omitempty"`
}

func (s *Server) preview(ctx context.Context, r *http.Request, f form) (preview, error) {
	kind, _ := ops.ParseKind(r.PathValue("kind"))
	var p preview
	object, err := f.build(kind)
	if err == nil {
		var text []byte
		text, err = ops.YAML(object)
		p.YAML = string(text)
	}
	p.Problem = explain(err)

	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	if err := s.client.Permitted(ctx, strings.TrimSpace(f.Namespace), ops.CreateRight(kind)); apierrors.IsForbidden(err) {
		p.Refusal = err.Error()
	}
	return p, nil
}

func (s *Server) create(ctx context.Context, r *http.Request, f form) (ref, error) {
	kind, _ := ops.ParseKind(r.PathValue("kind"))
	object, err := f.build(kind)
	if err != nil {
		return ref{}, err
	}
	return refTo(ops.RefOf(object)), s.client.Create(ctx, object)
}
