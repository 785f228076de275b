package raywatch

import (
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/model/runtimeenv"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	// maskReadTimeout is short, as a job's end waits for that read.
	maskReadTimeout = 3 * time.Second

	messageWithheld = "Ray's message is left out: it may quote a Secret of the job's that can no longer be read"
)

// An environment is a job's whole runtime environment. It must not leave the watcher, except for Ray.
type environment struct {
	json json.RawMessage
	// secrets are those of its values that came from Secrets.
	secrets redact.Secrets
}

// readEnvironment adds a job's Secrets to the runtime environment that its RayJob has.
func (o *Options) readEnvironment(
	ctx context.Context, extras rayquery.Extras, base json.RawMessage,
) (*environment, error) {
	known := map[string]map[string][]byte{}
	read := func(name string) (map[string][]byte, error) {
		if data, found := known[name]; found {
			return data, nil
		}
		ctx, cancel := context.WithTimeout(ctx, tokenReadTimeout)
		defer cancel()
		switch data, err := o.ReadSecret(ctx, extras.Job.Namespace, name); {
		case apierrors.IsNotFound(err):
			return nil, &runtimeenv.SecretError{Secret: name, Problem: "does not exist"}
		case err != nil:
			return nil, &unavailableError{"the Secret " + name, err.Error()}
		default:
			known[name] = data
			return data, nil
		}
	}
	annotations := map[string]string{
		rayv1.AnnotationRuntimeEnvSecret: extras.RuntimeEnvSecret, rayv1.AnnotationEnvSecrets: extras.EnvSecrets,
	}
	added, err := runtimeenv.Complete(nil, annotations, read)
	if err != nil {
		return nil, err
	}
	whole, err := runtimeenv.Complete(base, annotations, read)
	return &environment{whole, secretsIn(added)}, err
}

// secretsIn returns the values of all variables, and the credentials in the other fields.
func secretsIn(runtimeEnv json.RawMessage) redact.Secrets {
	var fields map[string]any
	_ = json.Unmarshal(runtimeEnv, &fields) // It is an object, or empty.
	variables, _ := fields["env_vars"].(map[string]any)
	var values []string
	for _, value := range variables {
		if text, ok := value.(string); ok {
			values = append(values, text, runtimeenv.Unescape(text))
		}
	}
	return redact.Spec(fields).With(values...)
}

// maskSecrets hides the values of the job's Secrets in what Ray has said.
func (p *jobPoller) maskSecrets(ctx context.Context, extras rayquery.Extras, answer *rayquery.JobAnswer) {
	failed := answer.Job != nil && answer.Job.Status == ray.JobFailed // No other message quotes anything.
	if p.env == nil {
		if extras.RuntimeEnvSecret == "" && extras.EnvSecrets == "" || !failed && answer.Log == "" {
			return
		}
		// An earlier operator, or the user, has submitted the job.
		ctx, cancel := context.WithTimeout(ctx, maskReadTimeout)
		defer cancel()
		if env, err := p.options.readEnvironment(ctx, extras, nil); err == nil {
			p.env = env
		}
	}
	message := messageWithheld
	if p.env == nil {
		answer.Log = ""
	} else {
		mask := p.env.secrets.Message
		answer.Log, answer.Rejection, answer.Error = mask(answer.Log), mask(answer.Rejection), mask(answer.Error)
		if failed {
			message = mask(answer.Job.Message)
		}
	}
	if failed {
		answer.Job = new(*answer.Job) // The last answer may share it.
		answer.Job.Message = message
	}
}
