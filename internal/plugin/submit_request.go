package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/submit"
)

// command returns the words after "--", or else those of the defaults.
func (f *submitFlags) command(typed []string) []string {
	if len(typed) == 0 {
		return f.defaults.command
	}
	return typed
}

// prepare does all that needs no cluster, so that bad input creates nothing.
func (f *submitFlags) prepare(ctx context.Context, a *app, command []string) (*submit.Request, error) {
	request, err := f.request(ctx, a, f.command(command))
	return request, f.defaults.blame(err)
}

func (f *submitFlags) request(ctx context.Context, a *app, command []string) (_ *submit.Request, err error) {
	r := &submit.Request{Submission: f.submission, Timeout: f.timeout, Follow: !f.noWait, Verbose: f.verbose}
	if r.Job, err = f.baseJob(a); err != nil {
		return nil, err
	}
	spec := &r.Job.Spec
	if err := f.fillSubmission(&r.Submission, spec); err != nil {
		return nil, err
	}
	if r.Address, err = f.address.parse(); err != nil {
		return nil, err
	}
	if r.Address == nil && f.all.Changed("headers") && f.address.token() == "" {
		a.Warn("without --address, the only one of --headers that is used is a token in Authorization")
	}
	if len(command) == 0 && spec.Entrypoint == "" {
		return nil, errors.New(`give the command after "--", as in: ` +
			`kubectl ray job submit --working-dir . -- python train.py`)
	}

	environment, err := f.environment(ctx, a, spec.RuntimeEnvYAML)
	if err != nil {
		return nil, err
	}
	if len(command) > 0 {
		spec.Entrypoint = entrypoint(command, environment.Folder)
	}
	if err := checkEntrypoint(spec.Entrypoint); err != nil {
		return nil, err
	}
	// The runtime environment stays out of the RayJob, where more people could read its secrets.
	r.Submission.RuntimeEnv, r.Packages = environment.JSON, environment.Packages
	spec.JobID, r.Submission.Entrypoint = r.Submission.ID, spec.Entrypoint
	return r, nil
}

// maxEntrypoint keeps the line below Linux's limit on one argument, as which Ray gives it to a shell.
const maxEntrypoint = 120 << 10

func checkEntrypoint(line string) error {
	if !utf8.ValidString(line) || strings.TrimSpace(line) == "" || len(line) > maxEntrypoint {
		return fmt.Errorf("the command must be UTF-8 text, not blank, and of at most %d KiB", maxEntrypoint>>10)
	}
	return nil
}

// entrypoint returns the line for the cluster's shell.
func entrypoint(command []string, folder string) string {
	if len(command) == 1 {
		// Joining would cancel "python tools/.." out of a line, and leave a file's name.
		info, err := os.Stat(filepath.Join(folder, command[0]))
		if folder == "" || strings.Contains(command[0], "..") || err != nil || !info.Mode().IsRegular() {
			return command[0]
		}
	}
	return shellLine(command)
}

// baseJob returns the RayJob that the file or the flags describe.
func (f *submitFlags) baseJob(a *app) (job *rayv1.RayJob, err error) {
	if f.file != "" {
		return f.jobFromFile(a)
	}
	if f.Namespace, err = a.namespace(); err != nil {
		return nil, err
	}
	if f.Name == "" {
		location := cmp.Or(f.workingDir, f.defaults.project.WorkingDir)
		folder, _ := filepath.Abs(location)                      // Without it the name is just "job".
		if location == "" || strings.Contains(location, "://") { // A URI may hold a credential.
			folder = ""
		}
		f.Name = build.NewJobName(filepath.Base(folder))
	}
	if f.Pool != "" && !f.all.Changed("ttl-seconds-after-finished") {
		f.TTLSeconds = 0 // The cluster holds a place in the pool.
	}
	return build.Job(f.jobOptions())
}

// jobOptions has the additions of both the flags and the defaults, for all to be checked.
func (f *submitFlags) jobOptions() build.JobOptions {
	options, defaults := f.JobOptions, f.defaults.additions
	options.Interactive = true
	options.Env, options.Pip = labels.Merge(defaults.Env, f.Env), slices.Concat(defaults.Pip, f.Pip)
	return options
}

// fillSubmission completes what Ray is sent. A flag wins over the RayJob's field.
func (f *submitFlags) fillSubmission(request *ray.Submission, spec *rayv1.RayJobSpec) (err error) {
	request.ID = cmp.Or(request.ID, spec.JobID, "raysubmit_"+rand.String(16))
	if strings.ContainsAny(request.ID, "/\x00") || strings.Trim(request.ID, ".") == "" {
		return errors.New("--submission-id must not be a path: Ray names a file after it")
	}
	request.NumCPUs = cmp.Or(request.NumCPUs, spec.EntrypointNumCpus)
	request.NumGPUs = cmp.Or(request.NumGPUs, spec.EntrypointNumGpus)
	if f.metadata == "" {
		request.Metadata = spec.Metadata
	} else if json.Unmarshal([]byte(f.metadata), &request.Metadata) != nil {
		return errors.New(`--metadata-json must be a JSON object of strings, such as {"owner": "ana"}`)
	}
	resources := &rayv1.RayJobSpec{EntrypointResources: cmp.Or(f.resources, spec.EntrypointResources)}
	if request.Resources, err = manifest.EntrypointResources(resources); err != nil {
		return fmt.Errorf("--entrypoint-resources: %w", err)
	}
	return nil
}
