package preflight

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// Effect is the most that a takeover does to an object. Any object may gain the operator's own
// records besides: status fields, annotations and the field recorded.
type Effect string

// The effects, from the mildest.
const (
	Nothing Effect = "nothing"
	// Write changes an object or its children, and leaves running pods alone.
	Write Effect = "write"
	// Restart deletes running pods, or moves their work to new ones.
	Restart Effect = "restart"
	// Refusal finds an object invalid that is in use today. What runs is left running.
	Refusal Effect = "refusal"
)

var effects = []Effect{Nothing, Write, Restart, Refusal}

func (e Effect) rank() int { return slices.Index(effects, e) }

// Finding is what a takeover does to one Ray object.
type Finding struct {
	Kind      string   `json:"kind"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Effect    Effect   `json:"effect"`
	Notes     []string `json:"notes,omitempty"`
	// Deletions name, as KIND/NAME, all that is deleted for the object's sake, children included.
	Deletions []string `json:"deletions,omitempty"`
}

func (f *Finding) note(effect Effect, format string, args ...any) {
	if effect.rank() > f.Effect.rank() {
		f.Effect = effect
	}
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}

func byName(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

// Report is what a takeover does to a Kubernetes cluster.
type Report struct {
	Objects []Finding `json:"objects"`
	// Obstacles are the parts of KubeRay that must go before Remora starts.
	Obstacles []string `json:"obstacles,omitempty"`
	Notes     []string `json:"notes,omitempty"`
}

// The exit statuses of a check that ran to its end.
const (
	ExitSafe        = 0
	ExitUnsafe      = 2
	ExitKubeRayRuns = 3
)

// ExitStatus says whether Remora can be started now.
func (r *Report) ExitStatus() int {
	switch {
	case r.count(Restart)+r.count(Refusal) > 0:
		return ExitUnsafe
	case len(r.Obstacles) > 0:
		return ExitKubeRayRuns
	default:
		return ExitSafe
	}
}

func (r *Report) count(effect Effect) (n int) {
	for _, finding := range r.Objects {
		if finding.Effect == effect {
			n++
		}
	}
	return n
}

// Print writes the report for people.
func (r *Report) Print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(r.Objects) > 0 {
		fmt.Fprintln(table, "NAMESPACE\tOBJECT\tEFFECT\tNOTES")
	}
	for _, f := range r.Objects {
		notes := strings.Join(f.Notes, "\n\t\t\t")
		fmt.Fprintf(table, "%s\t%s/%s\t%s\t%s\n", f.Namespace, strings.ToLower(f.Kind), f.Name, f.Effect, notes)
	}
	fmt.Fprintln(table)
	for _, line := range slices.Concat(r.Obstacles, r.Notes) {
		fmt.Fprintln(table, line)
	}
	var counts []string
	for _, effect := range effects {
		counts = append(counts, fmt.Sprintf("%s %d", effect, r.count(effect)))
	}
	conclusion := map[int]string{
		ExitSafe:        "Safe: no pod would restart, and nothing in use would be refused.",
		ExitUnsafe:      "Not safe: first see to the objects marked restart or refusal.",
		ExitKubeRayRuns: "Not yet: the objects are safe, but KubeRay must be gone first.",
	}[r.ExitStatus()]
	fmt.Fprintf(table, "Objects: %s.\n%s\n", strings.Join(counts, ", "), conclusion)
	return table.Flush()
}
