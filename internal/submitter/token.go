package submitter

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// tokenSource is a token, a file that holds one, or neither.
type tokenSource struct{ value, file string }

func findToken(getenv func(string) string) tokenSource {
	if value := strings.TrimSpace(getenv(ray.EnvAuthToken)); value != "" {
		return tokenSource{value: value}
	}
	if file := getenv("RAY_AUTH_TOKEN_PATH"); file != "" {
		return tokenSource{file: file}
	}
	if strings.EqualFold(getenv(ray.EnvKubernetesAuth), "true") {
		return tokenSource{file: ray.KubernetesTokenFile}
	}
	return tokenSource{}
}

// read goes to the file each time, as the kubelet rotates a service account's token.
func (t tokenSource) read(context.Context) (string, error) {
	if t.file == "" {
		return t.value, nil
	}
	content, err := os.ReadFile(t.file)
	return string(content), err
}

// explain says what to do about a call that was not authorized. It leaves any other error as it is.
func (t tokenSource) explain(err error) error {
	source := ray.EnvAuthToken
	if t.file != "" {
		source = t.file
	}
	switch {
	case ray.KindOf(err) != ray.Unauthorized:
		return err
	case ray.CodeOf(err) == 0:
		return fmt.Errorf("%s: %w", source, err)
	case t == tokenSource{}:
		return fmt.Errorf("the token is missing: %s is not set: %w", ray.EnvAuthToken, err)
	case ray.CodeOf(err) == http.StatusUnauthorized:
		return fmt.Errorf("the token in %s was not accepted: %w", source, err)
	default:
		return fmt.Errorf("the token in %s is wrong for this cluster: %w", source, err)
	}
}
