package config

import (
	"flag"
	"slices"
	"strings"
)

// flagHint says what to do about a flag that could not be parsed.
func flagHint(flags *flag.FlagSet, err error) string {
	var known []string
	flags.VisitAll(func(f *flag.Flag) { known = append(known, "--"+f.Name) })
	if name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: "); unknown {
		return "see remora --help" + suggestion("-"+name, known)
	}
	return "see remora --help"
}

// WarnOfMisspelt warns of variables whose names are near those that have a meaning. Others are not
// the operator's business.
func (s *Settings) WarnOfMisspelt(environ []string) {
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if hint := suggestion(name, s.variables); hint != "" && !slices.Contains(s.variables, name) {
			s.warn("the variable %s is unknown, and ignored%s", name, hint)
		}
	}
}

// suggestion returns "; did you mean X?" for the nearest known word, or nothing if none is near.
func suggestion(word string, known []string) string {
	hint, nearest := "", len(word)/8+1
	for _, candidate := range slices.Sorted(slices.Values(known)) {
		distance := editDistance(strings.ToLower(word), strings.ToLower(candidate))
		if distance <= min(nearest, 4) {
			hint, nearest = "; did you mean "+candidate+"?", distance-1
		}
	}
	return hint
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
