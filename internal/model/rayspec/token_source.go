package rayspec

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// EnvAuthMode turns on token authentication in each of Ray's processes.
const EnvAuthMode = "RAY_AUTH_MODE"

const (
	// EnvTokenPath names a file that holds the token.
	EnvTokenPath = "RAY_AUTH_TOKEN_PATH"
	// homeTokenFile is the last place where Ray looks, below its user's home.
	homeTokenFile = ".ray/auth_token"
)

// NoTokenError says why the place that a spec gives for its token yields none.
type NoTokenError string

func (e NoTokenError) Error() string { return string(e) }

// TokenSource says where a cluster's head takes its token from. The zero value means that it has none.
// It is comparable, and prints without the token.
type TokenSource struct {
	// Literal is a token that is written in the spec.
	Literal string
	// Keys lists the Secrets' keys that may hold it, as "secret/key secret/key". The first that exists counts.
	Keys string
	// Hidden names a source that only the head's pod can read.
	Hidden string
	// Guessed is set if the spec does not show that there is a token, so that finding none is no error.
	Guessed bool
}

// TokenSourceOf finds the token in the head's variable, in authOptions, in a mounted file or in envFrom.
// Many manifests set it by hand.
func TokenSourceOf(cluster *rayv1.RayCluster) TokenSource {
	head := HeadGroup(&cluster.Spec)
	container := head.Ray()
	if env := FindEnv(container.Env, ray.EnvAuthToken); HasValue(env) {
		return tokenInVariable(env)
	}
	if name := TokenSecretName(cluster); name != "" {
		return TokenSource{Keys: name + "/" + rayv1.AuthTokenKey}
	}
	if KubernetesAuth(cluster) {
		return TokenSource{}
	}
	source := tokenInFile(container, head.Template.Spec.Volumes)
	if source.Keys == "" {
		source.Keys = keysOfEnvFrom(container.EnvFrom)
	}
	switch {
	case !AsksForToken(container) || RayBelow(&cluster.Spec, 2, 52):
		source.Guessed = source != TokenSource{}
	case source == TokenSource{}:
		source.Hidden = "its image, its command or a ConfigMap"
	}
	return source
}

// AsksForToken reports whether a container's own variables turn on token authentication.
func AsksForToken(container *corev1.Container) bool {
	return strings.EqualFold(deref(FindEnv(container.Env, EnvAuthMode)).Value, string(rayv1.AuthModeToken))
}

func tokenInVariable(env *corev1.EnvVar) TokenSource {
	switch {
	case env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil:
		ref := env.ValueFrom.SecretKeyRef
		return TokenSource{Keys: ref.Name + "/" + ref.Key, Guessed: deref(ref.Optional)}
	case env.ValueFrom != nil:
		return TokenSource{Hidden: "a valueFrom that is not a Secret"}
	case strings.Contains(strings.ReplaceAll(env.Value, "$$", ""), "$("):
		return TokenSource{Hidden: "another variable"}
	}
	return TokenSource{Literal: strings.ReplaceAll(env.Value, "$$", "$")} // As the kubelet reads it.
}

// keysOfEnvFrom returns the keys that would become the token's variable. The last envFrom wins.
func keysOfEnvFrom(sources []corev1.EnvFromSource) string {
	var keys []string
	for _, from := range slices.Backward(sources) {
		if key := tokenKey(from); key != "" {
			keys = append(keys, from.SecretRef.Name+"/"+key)
		}
	}
	return strings.Join(keys, " ")
}

// TokenEnvFrom returns those of a container's envFrom that may supply the token's variable.
func TokenEnvFrom(container *corev1.Container) []corev1.EnvFromSource {
	cannot := func(from corev1.EnvFromSource) bool { return tokenKey(from) == "" }
	return slices.DeleteFunc(slices.Clone(container.EnvFrom), cannot)
}

// tokenKey returns the key of an envFrom's Secret that its prefix would turn into the token's variable.
func tokenKey(from corev1.EnvFromSource) string {
	if key, fits := strings.CutPrefix(ray.EnvAuthToken, from.Prefix); fits && from.SecretRef != nil {
		return key
	}
	return ""
}

// tokenInFile follows the token's file through the container's mounts to a Secret.
func tokenInFile(container *corev1.Container, volumes []corev1.Volume) TokenSource {
	named := FindEnv(container.Env, EnvTokenPath)
	var source TokenSource
	if named != nil {
		source.Hidden = "the file that " + EnvTokenPath + " names"
	}
	deepest := -1
	for _, mount := range container.VolumeMounts {
		at := path.Clean(mount.MountPath)
		home, _, _ := strings.Cut(at, "/.ray")
		file := path.Join(home, homeTokenFile)
		if named != nil {
			file = path.Clean(named.Value)
		}
		inside, below := strings.CutPrefix(file+"/", at+"/")
		i := slices.IndexFunc(volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
		if !below || i < 0 || len(at) < deepest || named == nil && home == at {
			continue
		}
		deepest = len(at)
		source = TokenSource{Keys: keysOfFile(volumes[i], path.Join(mount.SubPath, inside))}
		if source.Keys == "" {
			source.Hidden = "the file " + file
		}
	}
	return source
}

// keysOfFile returns the Secrets' keys that may be behind a file of a volume, as in TokenSource.
func keysOfFile(volume corev1.Volume, file string) string {
	var keys []string
	add := func(secret string, items []corev1.KeyToPath) {
		if len(items) == 0 && !strings.Contains(file, "/") {
			keys = append(keys, secret+"/"+file)
		}
		for _, item := range items {
			if path.Clean(item.Path) == file {
				keys = append(keys, secret+"/"+item.Key)
			}
		}
	}
	if volume.Secret != nil {
		add(volume.Secret.SecretName, volume.Secret.Items)
	}
	for _, source := range slices.Backward(deref(volume.Projected).Sources) {
		if source.Secret != nil {
			add(source.Secret.Name, source.Secret.Items)
		}
	}
	return strings.Join(keys, " ")
}

// SecretKeys returns Keys as references, in the same order.
func (s TokenSource) SecretKeys() (keys []corev1.SecretKeySelector) {
	for pair := range strings.FieldsSeq(s.Keys) {
		name, key, _ := strings.Cut(pair, "/")
		keys = append(keys, corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: name},
			Key:                  key,
		})
	}
	return keys
}

// IsCertain reports whether the spec shows that the head's token is here. An envFrom never shows that.
func (s TokenSource) IsCertain(head *corev1.Container) bool {
	return !s.Guessed && s.Keys != keysOfEnvFrom(head.EnvFrom)
}

// Secret names the Secret that a caller must be able to read, if the spec shows that there is one.
func (s TokenSource) Secret() string {
	if keys := s.SecretKeys(); len(keys) == 1 && !s.Guessed {
		return keys[0].Name
	}
	return ""
}

// Read returns the token, or "" for the zero source. It asks secret for the data of each Secret in turn.
func (s TokenSource) Read(secret func(name string) (map[string][]byte, error)) (string, error) {
	var unread error
	for _, key := range s.SecretKeys() {
		data, err := secret(key.Name)
		if token := strings.TrimSpace(string(data[key.Key])); token != "" {
			return token, nil
		}
		unread = cmp.Or(unread, err)
	}
	switch {
	case unread != nil:
		return "", unread
	case s.Hidden != "":
		return "", NoTokenError("the head takes its token from " + s.Hidden + ", which only its pod can read; set " +
			ray.EnvAuthToken + " from a Secret")
	case s.Keys != "":
		first := s.SecretKeys()[0]
		return "", NoTokenError("the Secret " + first.Name + " has no " + first.Key)
	}
	return strings.TrimSpace(s.Literal), nil
}

// String keeps a literal token out of whatever prints a source.
func (s TokenSource) String() string {
	if s.Literal != "" {
		return "the spec"
	}
	return cmp.Or(s.Keys, s.Hidden, "nowhere")
}
