package build

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

var (
	paramName = regexp.MustCompile(`^\w[\w-]*$`)
	// closedQuotes matches a text that leaves the shell in no quote.
	closedQuotes = regexp.MustCompile(`^(?s:[^'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")*$`)
	// wholeForRay also takes what the pod's shell is to work out.
	wholeForRay = regexp.MustCompile("^['\"]?[0-9_]+['\"]?$|[$`]")
	wholeParams = []string{"num-cpus", "num-gpus", "memory", "object-store-memory"}
)

// startParams refuses what would end ray start. No message repeats a value, which may be a password.
// The result is never nil, which the CRDs of older KubeRays would refuse.
func (b *builder) startParams(given map[string]string, path *field.Path) map[string]string {
	params := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value, problem := given[name], ""
		switch {
		case strings.HasPrefix(name, "-"):
			problem = "write the name without its leading dashes"
		case !paramName.MatchString(name):
			problem = "is not the name of a flag of ray start"
		case strings.HasPrefix(value, "{") && json.Valid([]byte(value)): // The pod's shell would drop its quotes.
			value = "'" + strings.ReplaceAll(value, "'", `\u0027`) + "'"
		case !closedQuotes.MatchString(value):
			problem = "a quote is not closed"
		case slices.Contains(wholeParams, name) && !wholeForRay.MatchString(value):
			problem = "must be a whole number"
		}
		if params[name] = value; problem != "" {
			b.invalid(path.Child("ray-start-params").Key(name), field.OmitValueType{}, problem)
		}
	}
	return params
}
