// Package namespaces reads the list of namespaces that a program watches.
package namespaces

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Parse splits a list at commas and spaces, and returns each name once, in order.
func Parse(list string) ([]string, error) {
	names := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	for _, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return nil, fmt.Errorf("%q is not a namespace's name", name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
