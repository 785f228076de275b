package sweep

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxJobs is the most settings that a sweep may have.
const MaxJobs = 500

// A Setting has a value for each parameter.
type Setting map[string]string

// String returns JSON, which is the same for equal settings.
func (s Setting) String() string {
	text, _ := json.Marshal(s) // Strings always encode.
	return string(text)
}

// Names returns the parameters, sorted.
func (s Setting) Names() []string { return slices.Sorted(maps.Keys(s)) }

const namePattern = `[\pL_][\pL\pN_.-]*`

var validName = regexp.MustCompile("^" + namePattern + "$")

func checkName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf(`%q is not a parameter's name: begin with a letter, `+
			`then use letters, digits, "_", "-" or "."`, name)
	}
	return nil
}

func isText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// ParseList reads NAME=VALUE,VALUE. The values are one row of CSV, so one with a comma goes in double quotes.
func ParseList(text string) (settings []Setting, _ error) {
	name, values, _ := strings.Cut(text, "=")
	if !isText(text) {
		return nil, errors.New("must be UTF-8 text")
	}
	rows, err := readRows(values, ',', true)
	if err != nil || len(rows) != 1 {
		return nil, errors.New("must be written as NAME=VALUE,VALUE on one line")
	}
	if err := checkName(name); err != nil {
		return nil, err
	}
	for _, cell := range rows[0].cells {
		if cell.text == "" && !cell.quoted {
			return nil, errors.New(`a value is missing; write an empty one as ""`)
		}
		settings = append(settings, Setting{name: cell.text})
	}
	return settings, nil
}

// Combine returns every combination of one setting from each list. The last list varies fastest.
func Combine(lists ...[]Setting) ([]Setting, error) {
	combined := []Setting{{}}
	for _, list := range lists {
		if err := checkFactor(combined, list); err != nil {
			return nil, err
		}
		var longer []Setting
		for _, start := range combined {
			for _, rest := range list {
				setting := maps.Clone(start)
				maps.Copy(setting, rest)
				longer = append(longer, setting)
			}
		}
		combined = longer
	}
	return combined, nil
}

func checkFactor(combined, list []Setting) error {
	if len(combined)*len(list) > MaxJobs {
		return fmt.Errorf("that makes at least %d jobs, and a sweep may have %d", len(combined)*len(list), MaxJobs)
	}
	for name := range list[0] {
		if _, given := combined[0][name]; given {
			return fmt.Errorf("the parameter %s is given twice; list all its values in one place", name)
		}
	}
	seen := map[string]bool{}
	for _, setting := range list {
		if seen[setting.String()] {
			return fmt.Errorf("the setting %s is given twice; to repeat one, add a parameter such as seed", setting)
		}
		seen[setting.String()] = true
	}
	return nil
}
