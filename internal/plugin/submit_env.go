package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/pack"
)

// usualName is a word that is safe to repeat. Another may be a secret, from --env $TOKEN.
var usualName = regexp.MustCompile(`^[A-Z][A-Z0-9_]{0,39}$`)

// parseEnv reads the values of --env. A bare name takes its value from this program's environment.
func parseEnv(typed []string) (map[string]string, error) {
	variables := map[string]string{}
	for _, text := range typed {
		name, value, found := strings.Cut(text, "=")
		if !found {
			value, found = os.LookupEnv(name)
		}
		switch {
		case !found && usualName.MatchString(name):
			return nil, fmt.Errorf("--env: %s is not set here; set it, or write %[1]s=VALUE", name)
		case !found:
			return nil, errors.New("--env must be NAME=VALUE, or the name of a variable that is set here")
		}
		variables[name] = value
	}
	return variables, nil
}

// environment packs the runtime environment. inJob is the one that a manifest has.
func (f *submitFlags) environment(ctx context.Context, a *app, inJob string) (*pack.Environment, error) {
	text := cmp.Or(f.runtimeEnvJSON, inJob)
	if f.runtimeEnv != "" {
		content, err := a.readFile(f.runtimeEnv)
		if err != nil {
			return nil, fmt.Errorf("--runtime-env: %w", err)
		}
		text = string(content)
	}
	packer := pack.Packer{
		LookupEnv: os.LookupEnv, Warn: func(text string) { a.Warn("%s", text) },
		Project: f.defaults.project, LeaveOut: f.Output, Edit: f.addToEnvironment,
	}
	environment, err := packer.Prepare(ctx, text, f.workingDir)
	if err != nil && packer.Project.HasText {
		return nil, fmt.Errorf("--%s: %w", firstGiven(f.all, []string{"runtime-env", "runtime-env-json"}), err)
	} else if err != nil {
		return nil, err
	}
	if environment.Folder != "" && f.Output != "" {
		results := filepath.Join(environment.Folder, f.Output)
		if _, err := os.Lstat(results); err == nil {
			a.Say("%s is not uploaded, as it is the output folder.", results)
		}
	}
	return environment, nil
}

// addToEnvironment ranks --env and --pip above the runtime environment, and any flag above the defaults.
func (f *submitFlags) addToEnvironment(fields map[string]any) error {
	defaults, err := withRequirements(f.defaults.additions)
	if err != nil {
		return err
	}
	flags, err := withRequirements(f.Additions)
	if err != nil {
		return err
	}
	addDefaults := defaults.FillIn
	if f.defaults.project.HasText {
		addDefaults = defaults.AddTo
	}
	if err := addDefaults(fields); err != nil {
		return err
	}
	return flags.AddTo(fields)
}

// withRequirements replaces the name of each requirements file with its lines.
func withRequirements(given build.Additions) (build.Additions, error) {
	read := build.Additions{Env: given.Env}
	for _, entry := range given.Pip {
		lines := []string{entry}
		if build.IsRequirementsFile(entry) {
			var err error
			if lines, err = pack.ReadLines(entry); err != nil {
				return read, fmt.Errorf("--pip: %w", err)
			}
		}
		read.Pip = append(read.Pip, lines...)
	}
	return read, nil
}
