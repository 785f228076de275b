package record

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/redact"
)

func (c *cluster) addSecretsOf(object client.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	generation, known := c.generations[object.GetUID()]
	if known && generation == object.GetGeneration() {
		return
	}
	if len(c.generations) > history.MaxListed {
		clear(c.generations) // A shared cluster has jobs without end.
	}
	_, secrets := maskedSpec(object)
	c.secrets, c.generations[object.GetUID()] = c.secrets.With(secrets...), object.GetGeneration()
}

func (c *cluster) addSecrets(values ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.secrets = c.secrets.With(values...)
}

func (c *cluster) knownSecrets() redact.Secrets {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.secrets
}

// maskedSpec returns an object's spec without its secrets, and those secrets.
func maskedSpec(object client.Object) (map[string]any, redact.Secrets) {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object) // It was decoded from JSON.
	spec, _ := fields["spec"].(map[string]any)
	return spec, redact.Spec(spec)
}

func addSpecAndMask(document *history.Run, object client.Object, ofClusters redact.Secrets) (err error) {
	spec, secrets := maskedSpec(object)
	secrets = secrets.With(ofClusters...)
	document.Cause = secrets.Message(document.Cause)
	for i := range document.Attempts {
		attempt := &document.Attempts[i]
		if !history.Recorded(object.GetAnnotations()) { // The status quotes the end of the log.
			attempt.Message, attempt.LogTail = raystatus.Headline(attempt.Message), ""
		}
		attempt.Message, attempt.LogTail = secrets.Message(attempt.Message), secrets.Message(attempt.LogTail)
	}
	for i := range document.Events {
		document.Events[i].Message = secrets.Message(document.Events[i].Message)
	}
	if document.Kind == rayv1.KindRayJob {
		document.Annotations = maskedAnnotations(object.GetAnnotations(), secrets)
	}
	document.Spec, err = json.Marshal(spec)
	return err
}
