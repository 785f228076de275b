package pack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/remora-ray/remora/internal/model/yamljson"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// Packer prepares runtime environments. Relative paths in them start at the current folder.
type Packer struct {
	// LookupEnv finds the two variables by which Ray lets users change what is packed.
	LookupEnv func(string) (string, bool)
	// Warn is told of each link that is left out.
	Warn func(string)
	// Project is the zero value without a file of defaults.
	Project Project
	// LeaveOut is a path in the working directory that is not packed.
	LeaveOut string
	// Edit, unless it is nil, may change the environment once its requirement files have been read.
	Edit func(fields map[string]any) error
}

func (p *Packer) ignoreFiles() []string {
	if value, _ := p.LookupEnv("RAY_RUNTIME_ENV_IGNORE_GITIGNORE"); value == "1" {
		return []string{".rayignore"}
	}
	return []string{".gitignore", ".rayignore"}
}

func (p *Packer) defaultExcludes() []string {
	value, set := p.LookupEnv("RAY_OVERRIDE_RUNTIME_ENV_DEFAULT_EXCLUDES")
	if !set {
		value = ".git,.venv,venv,__pycache__"
	}
	return strings.Split(value, ",")
}

// Environment is a runtime environment that names nothing local.
type Environment struct {
	// JSON is nil for an empty environment.
	JSON json.RawMessage
	// Packages are what it refers to. Ray must have them before the job is submitted.
	Packages []Package
	// Folder is the working directory, if it is a local one.
	Folder string
}

// Prepare reads a runtime environment in YAML or JSON. A workingDir takes the place of its own.
func (p *Packer) Prepare(ctx context.Context, text, workingDir string) (*Environment, error) {
	e, err := newPreparation(p, text)
	if err != nil {
		return nil, fmt.Errorf("the runtime environment: %w", err)
	}
	if p.Project.HasText {
		e.textFrom, e.folderFrom = &p.Project, &p.Project
	}
	if workingDir != "" {
		e.fields["working_dir"], e.folderFrom = workingDir, nil
	} else if p.Project.WorkingDir != "" && e.fields["working_dir"] == nil {
		e.fields["working_dir"], e.folderFrom = p.Project.WorkingDir, &p.Project
	}
	if e.excludes, err = e.stringList("excludes"); err != nil {
		return nil, err
	}
	if err := errors.Join(e.readRequirements("pip"), e.readRequirements("uv"), e.readConda()); err != nil {
		return nil, err
	}
	if p.Edit != nil {
		if err := p.Edit(e.fields); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(e.packWorkingDir(ctx), e.packModules(ctx)); err != nil {
		return nil, err
	}
	if len(e.fields) > 0 {
		e.JSON, err = json.Marshal(e.fields)
	}
	return &e.Environment, err
}

type preparation struct {
	*Packer
	Environment
	fields   map[string]any
	excludes []string
	// textFrom and folderFrom are nil if the user gave the text, or the working directory.
	textFrom, folderFrom *Project
}

func newPreparation(p *Packer, text string) (*preparation, error) {
	e := &preparation{Packer: p, fields: map[string]any{}}
	asJSON, err := yamljson.Object(text)
	if err != nil || asJSON == nil {
		return e, err
	}
	decoder := json.NewDecoder(strings.NewReader(string(asJSON)))
	decoder.UseNumber()
	return e, decoder.Decode(&e.fields)
}

func (e *preparation) stringList(key string) (texts []string, err error) {
	list, ok := e.fields[key].([]any)
	for _, item := range list {
		text, isText := item.(string)
		texts, ok = append(texts, text), ok && isText
	}
	if !ok && e.fields[key] != nil {
		return nil, fmt.Errorf("the runtime environment's %s must be a list of strings", key)
	}
	return texts, nil
}

func isURI(location string) bool { return strings.Contains(location, "://") }

func uriPath(uri string) string { return uri[:strings.IndexAny(uri+"?", "?#")] }

// addPackage returns how the environment refers to a package.
func (e *preparation) addPackage(packed Package) string {
	e.Packages = append(e.Packages, packed)
	return ray.PackageURI(packed.Name)
}

func (e *preparation) packWorkingDir(ctx context.Context) error {
	location, ok := e.fields["working_dir"].(string)
	switch {
	case isURI(location) && !strings.HasSuffix(uriPath(location), ".zip"):
		return errors.New("a working directory that is a URI must name a .zip file")
	case e.fields["working_dir"] == nil || isURI(location):
		return nil
	case !ok:
		return errors.New("the runtime environment's working_dir must be a string")
	}
	location, err := locate(e.folderFrom, location)
	if err != nil {
		return fmt.Errorf("the working directory: %w", err)
	}
	var packed Package
	info, err := os.Stat(location)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("the working directory %q does not exist", location)
	case err != nil:
	case info.IsDir():
		e.Folder = location
		w := &walker{root: location, project: e.folderFrom, leaveOut: path.Clean(e.LeaveOut)}
		packed, err = e.packFolder(ctx, w, "", append(e.defaultExcludes(), e.excludes...))
	case filepath.Ext(location) == ".zip":
		packed, err = readArchive(location)
	default:
		return fmt.Errorf("the working directory %q is neither a folder nor a .zip file", location)
	}
	e.fields["working_dir"] = e.addPackage(packed)
	return err
}

func (e *preparation) packModules(ctx context.Context) error {
	modules, err := e.stringList("py_modules")
	if len(modules) == 0 {
		return err
	}
	for i, location := range modules {
		if isURI(location) {
			continue
		}
		packed, err := e.packModule(ctx, location)
		if err != nil {
			return fmt.Errorf("py_modules[%d]: %w", i, err)
		}
		modules[i] = e.addPackage(packed)
	}
	e.fields["py_modules"] = modules
	return nil
}

func (e *preparation) packModule(ctx context.Context, location string) (Package, error) {
	location, err := locate(e.textFrom, location)
	if err != nil {
		return Package{}, err
	}
	switch info, err := os.Stat(location); {
	case err != nil:
		return Package{}, err
	case info.IsDir():
		absolute, err := filepath.Abs(location)
		if err != nil {
			return Package{}, err
		}
		return e.packFolder(ctx, &walker{root: location, project: e.textFrom}, filepath.Base(absolute), e.excludes)
	case filepath.Ext(location) == ".py":
		return packFile(ctx, location, info)
	case filepath.Ext(location) == ".whl":
		return readArchive(location)
	}
	return Package{}, fmt.Errorf("%q is not a folder, a .py file or a .whl file", location)
}

// requirements finds the field with a tool's packages, or with the name of their file.
func (e *preparation) requirements(tool string) (holder map[string]any, key string) {
	if settings, ok := e.fields[tool].(map[string]any); ok {
		return settings, "packages"
	}
	return e.fields, tool
}

// readRequirements replaces the name of a requirements file with its lines.
func (e *preparation) readRequirements(tool string) error {
	holder, key := e.requirements(tool)
	file, ok := holder[key].(string)
	if !ok {
		return nil
	}
	var lines []string
	file, err := locate(e.textFrom, file)
	if err == nil {
		lines, err = ReadLines(file)
	}
	if err != nil {
		return fmt.Errorf("the runtime environment's %s: %w", tool, err)
	}
	if holder[key] = lines; len(lines) == 0 {
		delete(e.fields, tool)
	}
	return nil
}

// condaFile returns the name of an environment's file, or "". Any other name is the cluster's.
func (e *preparation) condaFile() string {
	file, _ := e.fields["conda"].(string)
	if extension := filepath.Ext(file); extension != ".yaml" && extension != ".yml" {
		return ""
	}
	return file
}

// readConda replaces the name of an environment's file with its content.
func (e *preparation) readConda() error {
	file := e.condaFile()
	if file == "" {
		return nil
	}
	var text []byte
	file, err := locate(e.textFrom, file)
	if err == nil {
		text, err = ReadFile(file)
	}
	if err == nil {
		e.fields["conda"], err = yamljson.Object(string(text))
	}
	if err != nil {
		return fmt.Errorf("the runtime environment's conda: %w", err)
	}
	return nil
}

// ReadFile reads a small text file as people save it.
func ReadFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := yamljson.ReadText(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}

// ReadLines takes any line ends, and leaves out empty lines.
func ReadLines(name string) ([]string, error) {
	text, err := ReadFile(name)
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }), err
}
