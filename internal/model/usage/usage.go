// Package usage has the questions about who held which resources, and their answers.
package usage

import "time"

// Path takes a POST of a Query on the server's read port, and answers with a Report.
const Path = "/usage"

// The dimensions by which hours are summed.
const (
	ByNamespace = "namespace"
	ByUser      = "user"
	ByPool      = "pool"
	ByRun       = "run"
	// ByLabel is followed by a label's key.
	ByLabel = "label:"
)

// Step is the length of a series' intervals.
type Step string

// The steps. Days begin at midnight in the query's time zone.
const (
	Hourly Step = "hour"
	Daily  Step = "day"
)

// Query asks for the hours of a period.
type Query struct {
	// Namespace is "" for all that the caller may see.
	Namespace string `json:"namespace,omitempty"`
	// From is 30 days before To, if zero. To is now, if zero or later than that.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// By has the dimensions. The default is the namespace.
	By []string `json:"by,omitempty"`
	// User, Pool and Selector, a selector of the run's labels, leave other hours out.
	User     string `json:"user,omitempty"`
	Pool     string `json:"pool,omitempty"`
	Selector string `json:"selector,omitempty"`
	// Step, if set, asks for a series too. TimeZone is an IANA name, and UTC by default.
	Step     Step   `json:"step,omitempty"`
	TimeZone string `json:"timeZone,omitempty"`
}

// Hours are amounts of resources, each times the hours for which pods held it.
type Hours struct {
	CPU    float64 `json:"cpuHours"`
	Memory float64 `json:"memoryGiBHours"`
	GPU    float64 `json:"gpuHours"`
	// Cost is there if the server has prices.
	Cost *float64 `json:"cost,omitempty"`
}

// Sum is all hours, and the two parts of them in which no work was done.
type Sum struct {
	Hours
	// Idle were held by clusters that had no work, and Warm by a pool's clusters that no job had claimed.
	Idle Hours `json:"idle"`
	Warm Hours `json:"warm"`
}

// Row is the sum for one value of each dimension.
type Row struct {
	// Keys has a value for each of the report's dimensions, which is "" where none is known. A run's is KIND/NAME.
	Keys map[string]string `json:"keys"`
	// RunID is the run's UID, in a report by run. Such a report is by namespace too.
	RunID string `json:"runID,omitempty"`
	Sum
	// Series has a value for each of the report's Starts. Only the first MaxSeries rows have one.
	Series []Hours `json:"series,omitempty"`
}

// MaxSeries is as many rows as a plot can tell apart.
const MaxSeries = 8

// Report answers a Query.
type Report struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	By   []string  `json:"by"`
	// Currency is the unit of costs.
	Currency string `json:"currency,omitempty"`
	// Rows begin with the largest: by cost, then GPU, CPU and memory hours.
	Rows  []Row `json:"rows"`
	Total Sum   `json:"total"`
	// Starts has the beginning of each interval, and Series the total in each, if a step was asked for.
	Starts []time.Time `json:"starts,omitempty"`
	Series []Sum       `json:"series,omitempty"`
	// Notes say in sentences what the figures lack, such as a time in which the server was down.
	Notes []string `json:"notes,omitempty"`
}
