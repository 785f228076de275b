package build

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/internal/model/yamljson"
)

// Additions are variables and packages for a runtime environment.
type Additions struct {
	Env map[string]string
	// Pip has lines of a requirements file. An interactive job's may name such files, for the caller to read.
	Pip []string
}

// AddTo puts the additions in a runtime environment, in place of its variables and packages of the same names.
func (a Additions) AddTo(fields map[string]any) error { return a.add(fields, true) }

// FillIn is AddTo for the names that the runtime environment lacks.
func (a Additions) FillIn(fields map[string]any) error { return a.add(fields, false) }

func (a Additions) add(fields map[string]any, replace bool) error {
	if len(a.Env) > 0 {
		variables, ok := fields["env_vars"].(map[string]any)
		if !ok && fields["env_vars"] != nil {
			return errors.New("the runtime environment's env_vars must be a mapping")
		} else if !ok {
			variables = map[string]any{}
		}
		for name, value := range a.Env {
			if _, has := variables[name]; replace || !has {
				variables[name] = value
			}
		}
		fields["env_vars"] = variables
	}
	// Ray takes only one of conda, uv and pip.
	switch {
	case len(a.Pip) == 0 || fields["conda"] != nil && !replace:
		return nil
	case fields["conda"] != nil:
		return errors.New("pip packages do not go with the runtime environment's conda; list them there")
	case fields["uv"] != nil:
		return a.addPackages(fields, "uv", replace)
	}
	return a.addPackages(fields, "pip", replace)
}

func (a Additions) addPackages(fields map[string]any, tool string, replace bool) error {
	holder, key := fields, tool
	if settings, ok := fields[tool].(map[string]any); ok {
		holder, key = settings, "packages"
	}
	var weak []string
	if text, err := json.Marshal(holder[key]); err != nil || json.Unmarshal(text, &weak) != nil {
		return errors.New("the runtime environment's " + tool + " must be a list of packages")
	}
	strong := a.Pip
	if !replace {
		weak, strong = slices.Clone(strong), weak
	}
	holder[key] = append(slices.DeleteFunc(weak, func(line string) bool {
		name := packageName(line)
		return name != "" && slices.ContainsFunc(strong, func(other string) bool { return packageName(other) == name })
	}), strong...)
	return nil
}

const versionClause = `\s*(===?|[<>]=?|[!~]=)\s*[\w.*+!-]+\s*`

var (
	// requirement is a package by name, as in PEP 508, and what a requirements file may have after it.
	requirement = regexp.MustCompile(`^\s*([A-Za-z0-9][\w.-]*)\s*(\[[\w\s,.-]*\])?\s*` +
		`(\(?` + versionClause + `(,` + versionClause + `)*\)?)?\s*([;@#\\].*|\s--.*)?$`)
	// pipLocation is an option, a URL or a path in the cluster.
	pipLocation    = regexp.MustCompile(`^[-$/]|://`)
	nameSeparators = regexp.MustCompile(`[-_.]+`)
)

// packageName is empty for a line that names none.
func packageName(line string) string {
	match := requirement.FindStringSubmatch(line)
	if match == nil {
		return ""
	}
	return nameSeparators.ReplaceAllString(strings.ToLower(match[1]), "-")
}

// IsRequirementsFile reports whether an entry of Pip names a local file.
func IsRequirementsFile(entry string) bool {
	return (strings.HasSuffix(entry, ".txt") || strings.HasSuffix(entry, ".in")) &&
		!strings.HasPrefix(entry, "-") && !strings.Contains(entry, "://")
}

// checkAdditions quotes no value, and no bad name, which may be a value in the wrong place.
func (b *builder) checkAdditions(options *JobOptions) {
	env, pip := field.NewPath("env"), field.NewPath("pip")
	for _, name := range slices.Sorted(maps.Keys(options.Env)) {
		switch value := options.Env[name]; {
		case len(validation.IsEnvVarName(name)) > 0:
			b.invalid(env, field.OmitValueType{}, "a name must be letters, digits and underscores, with no digit first")
		case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
			b.invalid(env.Key(name), field.OmitValueType{}, "must be UTF-8 text")
		}
	}
	for _, entry := range options.Pip {
		switch {
		case IsRequirementsFile(entry) && options.Interactive:
		case IsRequirementsFile(entry):
			b.invalid(pip, entry, "no file can be read here; give its lines")
		case !pipLocation.MatchString(entry) && packageName(entry) == "":
			b.invalid(pip, entry, "must be one package, such as torch==2.9.0")
		}
	}
}

// runtimeEnv returns the text of a runtime environment with the additions.
func (b *builder) runtimeEnv(text string, additions Additions) string {
	if len(additions.Env)+len(additions.Pip) == 0 {
		return text
	}
	fields := map[string]any{}
	document, err := yamljson.Object(text)
	if document != nil && err == nil {
		decoder := json.NewDecoder(bytes.NewReader(document))
		decoder.UseNumber()
		err = decoder.Decode(&fields)
	}
	if err == nil {
		err = additions.AddTo(fields)
	}
	if err == nil {
		document, err = yaml.Marshal(fields)
	}
	if err != nil {
		b.invalid(field.NewPath("runtime-env"), field.OmitValueType{}, err.Error())
	}
	return string(document)
}
