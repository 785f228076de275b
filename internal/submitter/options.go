package submitter

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	issueCertificateFlag = "issue-certificate"

	usage = `usage: submitter [FLAG...] -- ENTRYPOINT...

Submits a job to the Ray dashboard at $RAY_DASHBOARD_ADDRESS under the ID
$RAY_JOB_SUBMISSION_ID, unless Ray already has it, and prints its log.
A flag --some-name that takes a value can also be given as $REMORA_SOME_NAME.

`
)

type options struct {
	entrypoint                      string
	runtimeEnv, metadata, resources string
	numCPUs, numGPUs                float64
	releaseFile                     string
	dashboardTimeout                time.Duration
	issueCertificate                bool
}

// parseOptions reads the flags, or their variables. It prints its own errors.
func parseOptions(args []string, getenv func(string) string, stderr io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("submitter", flag.ContinueOnError)
	flags.StringVar(&o.entrypoint, "entrypoint", "", "the job's command line, passed to Ray unchanged")
	flags.StringVar(&o.runtimeEnv, "runtime-env-json", "", "the runtime environment, a JSON object")
	flags.StringVar(&o.metadata, "metadata-json", "", "the job's metadata, a JSON object of strings")
	flags.StringVar(&o.resources, "entrypoint-resources", "",
		"resources to reserve for the entrypoint, a JSON object of numbers")
	flags.Float64Var(&o.numCPUs, "entrypoint-num-cpus", 0, "CPUs to reserve for the entrypoint")
	flags.Float64Var(&o.numGPUs, "entrypoint-num-gpus", 0, "GPUs to reserve for the entrypoint")
	flags.StringVar(&o.releaseFile, "release-file", "",
		"submit only once this file has content; if that names a Ray session, only to that session")
	flags.DurationVar(&o.dashboardTimeout, "dashboard-timeout", 10*time.Minute,
		"give up when calls to Ray have failed for this long; 0 waits for ever")
	flags.BoolVar(&o.issueCertificate, issueCertificateFlag, false,
		"make this pod's TLS certificate, and do nothing else")
	flags.SetOutput(io.Discard)

	words, err := parseFlags(flags, args, getenv)
	if len(words) > 0 {
		o.entrypoint = joinWords(words)
	}
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, _ = io.WriteString(stderr, usage)
		flags.SetOutput(stderr)
		flags.PrintDefaults()
	case err != nil:
		_, _ = fmt.Fprintf(stderr, "ERROR -- %v; see --help\n", err)
	}
	return o, err
}

// parseFlags returns the words that are not flags, which may stand between flags or after "--".
func parseFlags(flags *flag.FlagSet, args []string, getenv func(string) string) (words []string, err error) {
	var rest []string
	if i := slices.Index(args, "--"); i >= 0 {
		args, rest = args[:i], args[i+1:]
	}
	for len(args) > 0 {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		if args = flags.Args(); len(args) > 0 {
			words, args = append(words, args[0]), args[1:]
		}
	}
	words = append(words, rest...)

	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	if given["entrypoint"] && len(words) > 0 {
		return nil, errors.New("give the entrypoint either with --entrypoint or as words, not both")
	}
	flags.VisitAll(func(f *flag.Flag) {
		name := "REMORA_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		value := getenv(name)
		if value == "" || given[f.Name] || f.Name == issueCertificateFlag {
			return
		}
		if f.Value.Set(value) != nil {
			err = fmt.Errorf("invalid value %q for %s", value, name)
		}
	})
	return words, err
}

func (o options) submission(id string) (ray.Submission, error) {
	s := ray.Submission{ID: id, Entrypoint: o.entrypoint, NumCPUs: o.numCPUs, NumGPUs: o.numGPUs}
	var runtimeEnv map[string]json.RawMessage
	for _, err := range []error{
		decode("runtime-env-json", "a JSON object", o.runtimeEnv, &runtimeEnv),
		decode("metadata-json", "a JSON object of strings", o.metadata, &s.Metadata),
		decode("entrypoint-resources", "a JSON object of numbers", o.resources, &s.Resources),
		validateAmount("entrypoint-num-cpus", o.numCPUs),
		validateAmount("entrypoint-num-gpus", o.numGPUs),
	} {
		if err != nil {
			return s, err
		}
	}
	if len(runtimeEnv) > 0 {
		s.RuntimeEnv = json.RawMessage(o.runtimeEnv)
	}
	return s, nil
}

// decode quotes nothing in its error, as a runtime environment may hold secrets.
func decode(name, shape, text string, into any) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	err := json.Unmarshal([]byte(text), into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("--%s is not valid JSON (at byte %d)", name, syntax.Offset)
	}
	if err != nil {
		return fmt.Errorf("--%s must be %s", name, shape)
	}
	return nil
}

func validateAmount(name string, amount float64) error {
	if amount < 0 || math.IsNaN(amount) || math.IsInf(amount, 0) {
		return fmt.Errorf("--%s must be a number, 0 or more", name)
	}
	return nil
}
