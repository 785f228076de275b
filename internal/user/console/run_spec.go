package console

import (
	"context"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/view"
)

// diffContext is how many unchanged lines stand on each side of a change.
const diffContext = 4

// specYAML is empty for a run without a spec.
func specYAML(run *history.Run) (string, error) {
	if len(run.Spec) == 0 {
		return "", nil
	}
	text, err := yaml.JSONToYAML(run.Spec)
	return string(text), err
}

// A diffLine has its number in each spec that holds it.
type diffLine struct {
	Old  int    `json:"old,omitempty"`
	New  int    `json:"new,omitempty"`
	Text string `json:"text"`
}

type diffInput struct {
	// Other is a run of the same namespace.
	Other types.UID `json:"other"`
}

// diff returns the changes that lead from another run's spec to this one's.
func (c *Console) diff(ctx context.Context, query history.Query, in diffInput) ([][]diffLine, error) {
	if in.Other == "" {
		return nil, view.Refuse("other: must be given")
	}
	var specs [2]string
	for i, id := range []types.UID{in.Other, query.Run} {
		run, err := c.client(ctx).History.Detail(ctx, history.Query{Namespace: query.Namespace, Run: id})
		if err == nil {
			specs[i], err = specYAML(&run.Run)
		}
		if err != nil {
			return nil, err
		}
		if specs[i] == "" {
			return nil, view.Refuse("history has no spec of %s", run.Name)
		}
	}
	return hunksOf(specs[0], specs[1]), nil
}

// hunksOf groups the changed lines with those around them.
func hunksOf(oldText, newText string) [][]diffLine {
	before, after := slices.Collect(strings.Lines(oldText)), slices.Collect(strings.Lines(newText))
	hunks := [][]diffLine{}
	for _, group := range difflib.NewMatcher(before, after).GetGroupedOpCodes(diffContext) {
		var hunk []diffLine
		for _, change := range group {
			same := change.Tag == 'e'
			for i := change.I1; i < change.I2; i++ {
				line := diffLine{Old: i + 1, Text: strings.TrimSuffix(before[i], "\n")}
				if same {
					line.New = line.Old + change.J1 - change.I1
				}
				hunk = append(hunk, line)
			}
			for j := change.J1; j < change.J2 && !same; j++ {
				hunk = append(hunk, diffLine{New: j + 1, Text: strings.TrimSuffix(after[j], "\n")})
			}
		}
		hunks = append(hunks, hunk)
	}
	return hunks
}
