package plan

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/redact"
)

const (
	// Shorter values would mask ordinary words and numbers. One under a key such as "token" may be shorter.
	minValue, minSecret = 8, 4
	// maxScanned bounds the work on a message, of which only both ends are shown anyway.
	maxScanned = 64 << 10
	// maxMasked fits in the room that two of the largest configs leave in a Secret.
	maxMasked = 16 << 10
)

var (
	secretKey     = regexp.MustCompile(`(?i)token|secret|passw|credential|auth|key`)
	terminalCodes = regexp.MustCompile("\x1b\\[[0-9;]*m")
)

// redactor returns a function that makes Ray's messages about this config fit for a status. Ray
// quotes from the config, so the function masks what may be secret there: environment variables,
// values under a key such as "token", and the credentials and query of any URL.
func (c serveConfig) redactor() func(string) string {
	prepare := sync.OnceValues(func() (*strings.Replacer, []string) { // Most reconciles have no message to mask.
		secrets := slices.Concat(secretsOf(c.Current), secretsOf(c.LastGood), c.Masked)
		slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
		var pairs []string
		for _, secret := range secrets {
			pairs = append(pairs, secret, redact.Mask)
		}
		return strings.NewReplacer(pairs...), secrets
	})
	return func(text string) string {
		if text == "" {
			return ""
		}
		masker, secrets := prepare()
		text = terminalCodes.ReplaceAllString(clipMiddle(text, maxScanned), "")
		return clipMiddle(redact.URLs(maskCutOff(masker.Replace(text), secrets)), raystatus.MaxMessage)
	}
}

// secretsLeftBehind returns the secrets that would no longer be masked under the next config. Ray keeps
// a deployment's last error for a while after it has accepted another config.
func (c serveConfig) secretsLeftBehind(next json.RawMessage) (left []string) {
	known, room := sets.New(secretsOf(next)...).Insert(secretsOf(c.LastGood)...), maxMasked
	for _, secret := range slices.Concat(slices.Sorted(slices.Values(secretsOf(c.Current))), c.Masked) {
		if size := len(encode(secret)) + 1; !known.Has(secret) && size <= room {
			known.Insert(secret)
			left, room = append(left, secret), room-size
		}
	}
	return left
}

// maskCutOff masks the start of a secret at the end of a text that was shortened before it came here.
func maskCutOff(text string, secrets []string) string {
	kept, cut := strings.CutSuffix(text, "...")
	if !cut {
		return text
	}
	for _, secret := range secrets {
		for n := min(len(secret), len(kept), raystatus.MaxMessage); n >= minSecret; n-- {
			if start, found := strings.CutSuffix(kept, secret[:n]); found {
				return start + redact.Mask
			}
		}
	}
	return text
}

func secretsOf(config json.RawMessage) (secrets []string) {
	var walk func(value any, shortest int)
	walk = func(value any, shortest int) {
		switch value := value.(type) {
		case string:
			// Line by line, because Python prints a line break in a value as an escape.
			for line := range strings.Lines(value) {
				if line = strings.TrimSpace(line); shortest > 0 && len(line) >= shortest {
					secrets = append(secrets, line)
				}
			}
		case []any:
			for _, item := range value {
				walk(item, shortest)
			}
		case map[string]any:
			for key, item := range value {
				switch {
				case secretKey.MatchString(key):
					walk(item, minSecret)
				case key == "env_vars":
					walk(item, minValue)
				default:
					walk(item, shortest)
				}
			}
		}
	}
	var root any
	if json.Unmarshal(config, &root) == nil {
		walk(root, 0)
	}
	return secrets
}
