package outputs

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remora-ray/remora/internal/shared/ray"
)

func TestOnlyAPlainFolderInsideTheWorkingFolderPasses(t *testing.T) {
	for folder, valid := range map[string]bool{
		"results": true, "./results/": true, "out/run 1": true, ".cache": true, "résultats": true,
		"": false, ".": false, "..": false, "../x": false, "a/../..": false, "/tmp/x": false, "-rf": false,
		"./-rf": false, "it's": false, "$HOME": false, "a\nb": false, `a\b`: false, strings.Repeat("a", 513): false,
	} {
		if err := Check(folder); (err == nil) != valid {
			t.Errorf("%q: %v", folder, err)
		}
	}
}

func TestAKeyGivesBackItsSubmission(t *testing.T) {
	const id = "it's $1.2/a b"
	key := Key("uid", id)
	if got, ok := SubmissionOf(key); key != "uid.it%27s+%241.2%2Fa+b" || got != id || !ok {
		t.Errorf("the key %s gives %q", key, got)
	}
}

func TestKeepLeavesTheRestOfTheRuntimeEnvironment(t *testing.T) {
	given := ray.Submission{ID: "a", Entrypoint: "x 'y' # z", RuntimeEnv: []byte(`{"pip":["p"],"env_vars":{"A":"1"}}`)}
	got, err := Keep(given, "uid", "results", false)
	var env struct {
		Pip       []string
		Variables map[string]string `json:"env_vars"`
	}
	_ = json.Unmarshal(got.RuntimeEnv, &env)
	if err != nil || got.Entrypoint != `eval "$REMORA_OUTPUT_SETUP"; x 'y' # z` || env.Pip[0] != "p" ||
		env.Variables["A"] != "1" || env.Variables[EnvDir] != "/tmp/ray/session_latest/logs/remora-outputs/uid.a" {
		t.Errorf("got %q with %s, and %v", got.Entrypoint, got.RuntimeEnv, err)
	}
	if _, err := Keep(ray.Submission{RuntimeEnv: []byte(`{"env_vars":[]}`)}, "uid", "results", false); err == nil {
		t.Error("a list passed for env_vars")
	}
}

const uploaded = "runtime_resources/working_dir_files/_ray_pkg_1"

// run starts a line as Ray does, in a folder of a session. It returns the log, and the files that would be copied.
func run(
	t *testing.T, session, dir, id, folder, line string, shared bool,
) (code int, log string, kept map[string]string) {
	t.Helper()
	submission, err := Keep(ray.Submission{ID: id, Entrypoint: line}, "uid", folder, shared)
	if err != nil {
		t.Fatal(err)
	}
	var env map[string]map[string]string
	_ = json.Unmarshal(submission.RuntimeEnv, &env)
	logFile, err := os.Create(filepath.Join(session, id+".log"))
	if err != nil {
		t.Fatal(err)
	}
	defer logFile.Close()
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", submission.Entrypoint)
	cmd.Dir, cmd.Stdout, cmd.Stderr = filepath.Join(session, dir), logFile, logFile
	cmd.Env = append(cmd.Environ(), envSetup+"="+env["env_vars"][envSetup])
	_ = cmd.Run()
	text, _ := os.ReadFile(logFile.Name())
	kept, files := map[string]string{}, os.DirFS(filepath.Join(session, Root, Key("uid", id)))
	_ = fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, _ error) error {
		if content, err := fs.ReadFile(files, name); err == nil {
			kept[name] = string(content)
		}
		return nil
	})
	return cmd.ProcessState.ExitCode(), string(text), kept
}

func newSession(t *testing.T, dir string, files ...string) string {
	session := t.TempDir()
	for _, name := range append(files, "train.py") {
		name = filepath.Join(session, dir, name)
		if os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, []byte("old"), 0o600) != nil {
			t.Fatal("cannot write", name)
		}
	}
	return session
}

func TestTheSetupKeepsWhatTheLineWrites(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		dir, folder, line, log string
		has                    []string
		shared                 bool
		code                   int
		kept                   files
	}{
		"with its exit code": {dir: uploaded, folder: "out/my run/", line: `printf a >"out/my run/x"; exit 3`,
			code: 3, kept: files{"x": "a"}},
		"without a package": {dir: "app", folder: "out", line: `printf a >out/x; printf b >"$REMORA_OUTPUT_DIR/y"`,
			kept: files{"x": "a", "y": "b"}},
		"when it is killed": {dir: uploaded, folder: "out", line: "printf a >out/x; kill -9 $$",
			code: -1, kept: files{"x": "a"}},
		"to a folder made anew": {dir: uploaded, folder: "out",
			line: "rm -r out; mkdir out; printf a >out/x; cd /; false", code: 1, kept: files{"x": "a"}},
		"to a folder made anew, when it is stopped": {dir: uploaded, folder: "out",
			line: "rm -r out; mkdir out; printf a >out/x; kill $$; printf b >out/y", code: 143, kept: files{"x": "a"}},
		"after a comment": {dir: uploaded, folder: "out", line: "# it's first\nprintf a >out/x # and last",
			kept: files{"x": "a"}},
		"if it is only a comment": {dir: uploaded, folder: "out", line: "# false", kept: files{}},
		"if it ends in the background": {dir: uploaded, folder: "out", line: "printf a >out/x; false &",
			kept: files{"x": "a"}},
		"but nothing uploaded": {dir: uploaded, folder: "out", has: []string{"out/plots/old", "out/stale"},
			line: "cp out.uploaded/stale out/plots/x", kept: files{"plots/x": "old"}, log: "are in out.uploaded"},
		"and moves nothing of an image or volume": {dir: "app", folder: "out", has: []string{"out/data"},
			line: "printf a >out/x", code: 1, kept: files{}, log: "has that name already"},
		"by the variable in a shared folder": {dir: "app", folder: "out", shared: true,
			line: `test ! -e out && printf a >"$REMORA_OUTPUT_DIR/x"`, kept: files{"x": "a"}, log: "REMORA_OUTPUT_DIR"},
	} {
		t.Run(name, func(t *testing.T) {
			code, log, kept := run(t, newSession(t, c.dir, c.has...), c.dir, "job", c.folder, c.line, c.shared)
			if code != c.code || !strings.Contains(log, c.log) || c.log == "" && log != "" || !cmp.Equal(kept, c.kept) {
				t.Errorf("it ended with %d, kept %v and printed %q", code, kept, log)
			}
		})
	}
}

func TestJobsThatShareAPackageHaveTheirOwnFolders(t *testing.T) {
	session := newSession(t, uploaded)
	for _, id := range []string{"first", "second"} {
		_, log, kept := run(t, session, uploaded, id, "out", "cp train.py out/"+id, true)
		if !cmp.Equal(kept, map[string]string{id: "old"}) {
			t.Errorf("%s kept %v and printed %q", id, kept, log)
		}
	}
	if entries, _ := os.ReadDir(filepath.Join(session, uploaded)); len(entries) != 1 {
		t.Errorf("the package has %v", entries)
	}
}
