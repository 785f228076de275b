package ledger

import (
	"errors"
	"flag"
	"regexp"
	"strconv"
	"strings"

	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/usage"
)

const (
	maxPrice         = 1e12
	maxRetentionDays = 36_500
)

// currency is a code or a sign, such as EUR or $.
var currency = regexp.MustCompile(`^[\pL\p{Sc}]{0,16}$`)

// Options are the ledger's flags.
type Options struct {
	Prices        usage.Prices
	Currency      string
	RetentionDays int64
}

// AddFlags sets the defaults too.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.Func("price", "`NAME=NUMBER`, the price of an hour of cpu, of a GiB of memory, of a gpu, "+
		"or of a GPU's resource, such as nvidia.com/gpu. It may be repeated.", o.addPrice)
	flags.StringVar(&o.Currency, "currency", "", "The `unit` of prices, such as USD.")
	flags.Int64Var(&o.RetentionDays, "usage-retention", 400, "For how many `days` usage is kept.")
}

func (o *Options) addPrice(text string) error {
	name, number, _ := strings.Cut(text, "=")
	price, err := strconv.ParseFloat(number, 64)
	if name != usage.CPU && name != usage.Memory && !rayspec.IsGPU(name) {
		return errors.New("its name must be cpu, memory, gpu or a GPU's resource, such as nvidia.com/gpu")
	}
	if valid := err == nil && price >= 0 && price <= maxPrice; !valid {
		return errors.New("its price must be a number from 0 to 1e12")
	}
	if o.Prices == nil {
		o.Prices = usage.Prices{}
	}
	o.Prices[name] = price
	return nil
}

// Check names a flag that is wrong.
func (o *Options) Check() error {
	switch {
	case !currency.MatchString(o.Currency):
		return errors.New("--currency must be up to 16 letters or currency signs, such as USD")
	case o.RetentionDays < 1 || o.RetentionDays > maxRetentionDays:
		return errors.New("--usage-retention must be from 1 to 36500 days")
	}
	return nil
}
