package verbs

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// parameters reads a query. One that is not given has the zero value.
type parameters struct {
	url.Values
	// err names the first that was bad.
	err error
}

func parseParameters(query string, known []string) *parameters {
	values, err := url.ParseQuery(query)
	p := &parameters{Values: values}
	p.require(err == nil, "the query", fmt.Sprint(err))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		p.require(slices.Contains(known, name), name, fmt.Sprintf("it is not among the parameters %v", known))
		p.require(len(values[name]) == 1, name, "it must be given only once")
	}
	return p
}

func (p *parameters) require(holds bool, name, problem string) {
	if !holds {
		p.err = cmp.Or[error](p.err, apierrors.NewBadRequest(fmt.Sprintf("%.64s: %s", name, problem)))
	}
}

func (p *parameters) flag(name string) bool {
	value, err := strconv.ParseBool(p.Get(name))
	p.require(err == nil || !p.Has(name), name, "it must be true or false")
	return value
}

func (p *parameters) time(name string) time.Time {
	value, err := time.Parse(time.RFC3339, p.Get(name))
	p.require(err == nil || !p.Has(name), name, "it must be a time such as 2026-01-31T09:00:00Z")
	return value
}

func (p *parameters) count(name string, most int32) int32 {
	value, err := strconv.ParseInt(p.Get(name), 10, 32)
	inRange := err == nil && value >= 1 && value <= int64(most)
	p.require(inRange || !p.Has(name), name, fmt.Sprintf("it must be a whole number from 1 to %d", most))
	return int32(value)
}

func oneOf[T ~string](p *parameters, name string, choices ...T) T {
	value := T(p.Get(name))
	p.require(slices.Contains(choices, value) || !p.Has(name), name, fmt.Sprintf("it must be one of %v", choices))
	return value
}
