package plugin

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/yamljson"
	"github.com/remora-ray/remora/internal/user/build"
)

func (f *submitFlags) jobFromFile(a *app) (*rayv1.RayJob, error) {
	text, err := a.readFile(f.file)
	if err != nil {
		return nil, err
	}
	job, err := parseJob(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.file, err)
	}
	namespace, err := a.namespaceFor(job.Namespace)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(f.Name, job.Name)
	if name == "" {
		name = build.NewJobName(job.GenerateName)
	}
	// What `kubectl get -o yaml` added belongs to an earlier object.
	job.Status, job.ObjectMeta = rayv1.RayJobStatus{}, metav1.ObjectMeta{
		Name: name, Namespace: namespace, OwnerReferences: job.OwnerReferences,
		Labels: labels.Merge(job.Labels, f.Labels), Annotations: labels.Merge(job.Annotations, f.Annotations),
	}
	switch spec := &job.Spec; {
	case f.KeepCluster:
		spec.ShutdownAfterJobFinishes, spec.TTLSecondsAfterFinished, spec.DeletionStrategy = false, 0, nil
	case f.all.Changed("ttl-seconds-after-finished"):
		spec.ShutdownAfterJobFinishes, spec.TTLSecondsAfterFinished = true, f.TTLSeconds
	}
	if err := build.ValidateJob(job); err != nil {
		return nil, fmt.Errorf("%s: %w", f.file, err)
	}
	return job, nil
}

// parseJob reads a file that holds one RayJob. A misspelt field is an error, as it is to kubectl.
func parseJob(text []byte) (*rayv1.RayJob, error) {
	document, err := onlyDocument(text)
	if err != nil {
		return nil, err
	}
	var kind metav1.TypeMeta
	if json.Unmarshal(document, &kind) != nil || kind.Kind != rayv1.KindRayJob || kind.GroupVersionKind().Group != rayv1.GroupVersion.Group {
		return nil, errors.New("it must hold a RayJob of ray.io/v1")
	}
	job := &rayv1.RayJob{}
	unknown, err := strictjson.UnmarshalStrict(document, job)
	switch job.APIVersion = rayv1.GroupVersion.String(); {
	case err != nil || len(unknown) > 0:
		return nil, errors.Join(append(unknown, err)...)
	case job.Spec.SubmissionMode == "":
		job.Spec.SubmissionMode = rayv1.InteractiveMode
	case job.Spec.SubmissionMode != rayv1.InteractiveMode:
		return nil, fmt.Errorf("spec.submissionMode must be InteractiveMode; a job in %s needs no upload, so use `kubectl apply`", job.Spec.SubmissionMode)
	}
	return job, nil
}

func onlyDocument(text []byte) (only json.RawMessage, err error) {
	documents := kubeyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return only, nil
		}
		if err == nil {
			document, err = yamljson.Object(string(document))
		}
		switch {
		case err != nil:
			return nil, err
		case document != nil && only != nil:
			return nil, errors.New("it has more than one object; apply the others with `kubectl apply`")
		case document != nil:
			only = document
		}
	}
}
