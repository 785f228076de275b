package build

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/yamljson"
)

var jobKind = rayv1.GroupVersion.WithKind(rayv1.KindRayJob).GroupKind()

// ParseJobFile reads a file that holds one RayJob in InteractiveMode, or as a dry run prints it.
func ParseJobFile(text []byte) (*rayv1.RayJob, error) {
	job, err := DecodeJob(text)
	switch {
	case err != nil:
		return nil, err
	case job.Spec.SubmissionMode == "", job.Spec.SubmissionMode == rayv1.HTTPMode && NeedsOperator(job):
		job.Spec.SubmissionMode = rayv1.InteractiveMode
	case job.Spec.SubmissionMode != rayv1.InteractiveMode:
		return nil, fmt.Errorf("spec.submissionMode must be InteractiveMode; "+
			"a job in %s needs no upload, so use `kubectl apply`", job.Spec.SubmissionMode)
	}
	return job, nil
}

// DecodeJob reads one RayJob in JSON or YAML. A misspelt field is an error, as it is to kubectl.
func DecodeJob(text []byte) (*rayv1.RayJob, error) {
	document, err := onlyDocument(text)
	if err != nil {
		return nil, err
	}
	var kind metav1.TypeMeta
	if json.Unmarshal(document, &kind) != nil || kind.GroupVersionKind().GroupKind() != jobKind {
		return nil, errors.New("it must hold a RayJob of ray.io/v1")
	}
	job := &rayv1.RayJob{}
	unknown, err := strictjson.UnmarshalStrict(document, job)
	if err != nil || len(unknown) > 0 {
		return nil, errors.Join(append(unknown, err)...)
	}
	job.APIVersion = rayv1.GroupVersion.String()
	return job, nil
}

// MakeNew names a job from a file, and drops what `kubectl get -o yaml` added, which belongs to an earlier object.
// Without a name, it makes one up.
func MakeNew(job *rayv1.RayJob, namespace, name string) {
	if name == "" {
		name = NewJobName(job.GenerateName)
	}
	job.Status, job.ObjectMeta = rayv1.RayJobStatus{}, metav1.ObjectMeta{
		Name: name, Namespace: namespace, OwnerReferences: job.OwnerReferences,
		Labels: job.Labels, Annotations: job.Annotations,
	}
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
