package pack

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes a new current folder. A name that ends in a slash is a folder, and a content of "-> x" a link.
func tree(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(t, os.Symlink(target, name))
		} else if !strings.HasSuffix(name, "/") {
			must(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
}

func prepare(t *testing.T, text, folder string, variables ...string) (*Environment, []string, error) {
	t.Helper()
	var warnings []string
	warn := func(text string) { warnings = append(warnings, text) }
	packer := Packer{Warn: warn, LookupEnv: func(name string) (string, bool) {
		if at := slices.Index(variables, name); at >= 0 {
			return variables[at+1], true
		}
		return "", false
	}}
	environment, err := packer.Prepare(t.Context(), text, folder)
	return environment, warnings, err
}

func modes(t *testing.T, packed Package) map[string]os.FileMode {
	t.Helper()
	archive, err := zip.NewReader(bytes.NewReader(packed.Content), int64(len(packed.Content)))
	must(t, err)
	found := map[string]os.FileMode{}
	for _, file := range archive.File {
		found[file.Name] = file.Mode()
	}
	return found
}

func listing(t *testing.T, packed Package) string {
	t.Helper()
	return strings.Join(slices.Sorted(maps.Keys(modes(t, packed))), " ")
}

// test/e2e holds these rules to Ray's own code.
func TestAFolderIsPackedAsRayPacksIt(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		files       files
		environment string
		variables   []string
		want        string
	}{
		"the usual folders stay out": {
			files: files{"a": "", ".git/x": "", "s/venv/x": "", "s/__pycache__/x": "", ".venv/x": ""}, want: "a",
		},
		"unless the variable says so": {
			files: files{"a": "", ".git/x": ""}, variables: []string{"RAY_OVERRIDE_RUNTIME_ENV_DEFAULT_EXCLUDES", ""},
			want: ".git/x a",
		},
		"excludes": {
			files:       files{"a": "", "s/a": "", "b.bin": "", "venv/x": ""},
			environment: `excludes: [/a, "*.bin", "!venv"]`, want: "s/a",
		},
		"a later line wins": {
			files: files{".gitignore": "*.log\n!keep.log\n.gitignore", "a.log": "", "s/keep.log": ""},
			want:  "s/keep.log",
		},
		"a deeper file does not": {
			files: files{
				".rayignore": ".?*ignore\n*.log", "s/.gitignore": "!a.log\nb", "s/a.log": "", "s/b": "", "b": "",
			}, want: "b",
		},
		"a folder's contents": {
			files: files{".gitignore": "b/\n!b/keep\n.gitignore", "b/x": "", "b/keep": "", "s/b/": ""},
			want:  "b/keep s/b/",
		},
		"a folder that ignores all": {
			files: files{"a": "", "data/.gitignore": "*\n!.gitignore", "data/x": ""}, want: "a",
		},
		"as Windows saves it": {
			files: files{".gitignore": "\ufeff.env\r\n.gitignore \r\n", ".env": "", "a": ""}, want: "a",
		},
		"as PowerShell saves it": {
			files: files{".gitignore": "\xff\xfeb\x00\r\x00\n\x00", "b": ""}, want: ".gitignore",
		},
		"classes and escapes": {
			files: files{
				".rayignore": "[a-c].py\n[!x]y\n\\#n\n#c", "b.py": "", "d.py": "", "xy": "", "zy": "", "#n": "",
				"#c": "",
			}, want: "#c .rayignore d.py xy",
		},
		"without .gitignore": {
			files: files{".gitignore": "a", "a": ""}, variables: []string{"RAY_RUNTIME_ENV_IGNORE_GITIGNORE", "1"},
			want: ".gitignore a",
		},
		"links are followed":          {files: files{"s/é x": "", "f": "-> s/é x", "d": "-> s"}, want: "d/é x f s/é x"},
		"empty folders are kept":      {files: files{"e/": "", "s/e/": ""}, want: "e/ s/e/"},
		"an empty folder is no error": {},
	} {
		t.Run(name, func(t *testing.T) {
			tree(t, c.files)
			environment, _, err := prepare(t, c.environment, ".", c.variables...)
			must(t, err)
			if got := listing(t, environment.Packages[0]); got != c.want {
				t.Errorf("packed %q, want %q", got, c.want)
			}
		})
	}
}

func TestLoopsBrokenLinksAndPipesAreLeftOut(t *testing.T) {
	tree(t, map[string]string{"s/a": "", "s/up": "-> ..", "broken": "-> nowhere", "self": "-> self"})
	must(t, syscall.Mkfifo("pipe", 0o600))
	environment, warnings, err := prepare(t, "", ".")
	must(t, err)
	if got := listing(t, environment.Packages[0]); got != "s/a" || len(warnings) != 3 {
		t.Errorf("packed %q, with the warnings %q", got, warnings)
	}
}

func TestAPackagesNameFollowsContentAndModesButNotTime(t *testing.T) {
	tree(t, map[string]string{"run.sh": "one"})
	var names []string
	for _, edit := range []func() error{
		func() error { return nil },
		func() error { return os.Chtimes("run.sh", time.Unix(1, 0), time.Unix(1, 0)) },
		func() error { return os.WriteFile("run.sh", []byte("two"), 0o644) },
		func() error { return os.Chmod("run.sh", 0o755) },
	} {
		must(t, edit())
		environment, _, err := prepare(t, "", ".")
		must(t, err)
		info, err := os.Stat("run.sh")
		must(t, err)
		if got := modes(t, environment.Packages[0])["run.sh"]; got != info.Mode() {
			t.Errorf("the mode is %v, want %v", got, info.Mode())
		}
		names = append(names, environment.Packages[0].Name)
	}
	if names[0] != names[1] || len(slices.Compact(slices.Clone(names))) != 3 {
		t.Errorf("the names are %q", names)
	}
}

func TestAFolderOverTheLimitIsRefusedWithItsLargestFiles(t *testing.T) {
	tree(t, map[string]string{
		"a.py": "x", "data/large.bin": "", "model.pt": "", "ignored.bin": "", ".rayignore": "ignored.bin",
	})
	for name, size := range map[string]int64{"data/large.bin": 70 << 20, "model.pt": 31 << 20, "ignored.bin": 1 << 40} {
		must(t, os.Truncate(name, size))
	}
	_, _, err := prepare(t, "", ".")
	want := "holds 101.0 MiB, and Ray takes less than 100 MiB. Its largest files are:\n    70.0 MiB  data/large.bin\n" +
		"    31.0 MiB  model.pt\n"
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}

func TestWhatIsLocalInARuntimeEnvironmentIsResolved(t *testing.T) {
	tree(t, map[string]string{
		"app/main.py": "", "lib/pkg/__init__.py": "", "lib/one.py": "", "x-1.0-py3-none-any.whl": "wheel",
		"requirements.txt": "\ufeffnumpy==2.0\r\n\r\ntorch\r\n", "conda.yaml": "dependencies: [pip]",
	})
	environment, _, err := prepare(t, `
working_dir: nowhere
py_modules: [lib/pkg/, lib/one.py, x-1.0-py3-none-any.whl, "s3://bucket/m.zip"]
pip: {packages: requirements.txt, pip_check: true}
uv: requirements.txt
conda: conda.yaml
env_vars: {N: 1.10}
config: {setup_timeout_seconds: 9007199254740993}`, "app")
	must(t, err)
	packages := environment.Packages
	got := []string{listing(t, packages[0]), listing(t, packages[1]), listing(t, packages[2])}
	if !slices.Equal(got, []string{"main.py", "pkg/__init__.py", "one.py"}) {
		t.Errorf("the packages hold %q", got)
	}
	want, err := json.Marshal(map[string]any{
		"working_dir": "gcs://" + packages[0].Name,
		"py_modules": []string{
			"gcs://" + packages[1].Name, "gcs://" + packages[2].Name, "gcs://x-1.0-py3-none-any.whl",
			"s3://bucket/m.zip",
		},
		"pip":      map[string]any{"packages": []string{"numpy==2.0", "torch"}, "pip_check": true},
		"uv":       []string{"numpy==2.0", "torch"},
		"conda":    map[string]any{"dependencies": []string{"pip"}},
		"env_vars": map[string]string{"N": "1.10"},
		"config":   map[string]int64{"setup_timeout_seconds": 9007199254740993},
	})
	must(t, err)
	if diff := cmp.Diff(string(want), string(environment.JSON)); diff != "" {
		t.Error(diff)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	tree(t,
		map[string]string{"file.txt": "", "dots/.gitignore": ".*", "range/.rayignore": "[z-a]", "latin/caf\xe9": ""})
	for environment, want := range map[string]string{
		"working_dir: missing":         `"missing" does not exist`,
		"working_dir: file.txt":        "neither a folder nor a .zip",
		"working_dir: s3://b/x.tar.gz": "must name a .zip file",
		"working_dir: 3":               "working_dir must be a string",
		"working_dir: dots":            `.gitignore: to Ray, the pattern ".*" matches the folder itself`,
		"working_dir: range":           `.rayignore: "[z-a]" is not a valid pattern`,
		"working_dir: latin":           "is not UTF-8",
		"excludes: data":               "excludes must be a list of strings",
		"py_modules: [file.txt]":       "py_modules[0]",
		"pip: requirements.txt":        "pip: open requirements.txt",
		"- not a mapping":              "the runtime environment: line 1",
		"{conda: env.yml, pip: [ray]}": "conda: open env.yml",
	} {
		if _, _, err := prepare(t, environment, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", environment, err, want)
		}
	}
}
