package rayspec

import (
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

// amount bounds the digits and the exponent: the library would work on 1e-999999999 for hours.
var amount = regexp.MustCompile(`^\+?[0-9.]{1,30}([eE][+-]?[0-9]{1,2}|[A-Za-z]{0,2})$`)

// ParseAmount reads a quantity that a user may have written, and reports whether it is one.
func ParseAmount(text string) (resource.Quantity, bool) {
	if !amount.MatchString(text) {
		return resource.Quantity{}, false
	}
	quantity, err := resource.ParseQuantity(text)
	return quantity, err == nil
}
