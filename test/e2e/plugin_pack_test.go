//go:build e2e

package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remora-ray/remora/internal/user/pack"
)

// rayPacks has the client of Ray's CLI pack each folder, and keeps what it would have sent.
const rayPacks = `
import json, logging, os, types
from ray.dashboard.modules.job.sdk import JobSubmissionClient

logging.disable()
for name in os.listdir("/lab/folders"):
    def request(method, path, data=None, **_):
        if method == "PUT":
            open(f"/lab/packages/{name}.zip", "wb").write(data)
        return types.SimpleNamespace(status_code=200 if method == "PUT" else 404)

    client = JobSubmissionClient.__new__(JobSubmissionClient)
    client._do_request = request
    environment = json.load(open(f"/lab/environments/{name}.json"))
    client._upload_working_dir_if_needed(environment | {"working_dir": f"/lab/folders/{name}"})
`

var (
	awkwardNames = []string{
		"a.py", "b.log", "keep.log", "build", "src", "data", "d é", "日本.txt", ".hidden", "#x", "!x", "[x]", "x y",
		"A.PY", "a-b", "x", "y", "back\\slash",
		".git", "venv", "__pycache__",
	}
	awkwardPatterns = []string{
		"*.log", "!keep.log", "build", "build/", "/build", "/build/", "!build", "!build/", "!build/a.py", "build/*",
		"build/**", "src/data", "src/*/a.py",
		"**/data", "**/data/", "**/src/a.py", "src/**/a.py", "src/**/**/x", "**/**/x", "**/", "*/", "!*/", "*/a.py",
		"/*.py", "!*.py", "data/**/", "d é", "日*",
		".h*", `\#x`, "#x", `\!x`, "[xy]", "[!x]", "[a-c].*", "[^x]", `\[x\]`, "[x", "[]x]", "x y  ", `x\ y`, "  a.py",
		"?", "??.txt", "a**", "*.PY", "a[-]b", "/", "",
		"./a.py", "!venv", "!.git/", "*", ".*", "**", "/**", "/*", "!.", `back\\slash`, `x\`,
	}
)

type folderMaker struct {
	pluginEnv
	*rand.Rand
}

func (m folderMaker) patterns() (lines []string) {
	for range m.IntN(4) {
		lines = append(lines, awkwardPatterns[m.IntN(len(awkwardPatterns))])
	}
	return lines
}

func (m folderMaker) fill(folder string, depth int) {
	m.Must(os.MkdirAll(filepath.Join(m.home, folder), 0o755))
	for _, ignore := range []string{".gitignore", ".rayignore"} {
		if m.IntN(2+2*depth) == 0 {
			m.write(folder+"/"+ignore, strings.Join(m.patterns(), []string{"\n", "\r\n"}[m.IntN(2)]), 0o644)
		}
	}
	for _, n := range m.Perm(len(awkwardNames))[:m.IntN(12-4*depth)] {
		name := folder + "/" + awkwardNames[n]
		outside := strings.Repeat("../", depth+2) + "outside"
		switch kind := m.IntN(12); {
		case kind < 3:
			m.Must(os.Symlink([]string{outside, outside + "/a.py", "nowhere"}[kind], filepath.Join(m.home, name)))
		case kind < 7 && depth < 2:
			m.fill(name, depth+1)
		default:
			m.write(name, name, []os.FileMode{0o644, 0o755, 0o444}[m.IntN(3)])
		}
	}
}

// members describes each entry of an archive by its mode and its content's checksum.
func members(archive []byte) (map[string]string, error) {
	reader, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	found := map[string]string{}
	for _, file := range reader.File {
		if file.Name != "./" { // Ray's word for an empty folder.
			found[file.Name] = fmt.Sprintf("%v %08x", file.Mode(), file.CRC32)
		}
	}
	return found, nil
}

func TestThePluginPacksTheSameFilesAsRay(t *testing.T) {
	const folders = 400
	e := pluginEnv{NewEnv(t), t.TempDir()}
	maker := folderMaker{e, rand.New(rand.NewPCG(1, 1))}
	e.write("outside/a.py", "linked", 0o755)
	e.write("outside/data/b.log", "linked too", 0o644)
	e.write("pack.py", rayPacks, 0o644)
	environments := make([]string, folders)
	for n := range folders {
		maker.fill(fmt.Sprint("folders/", n), 0)
		environment, err := json.Marshal(map[string]any{"excludes": maker.patterns()})
		e.Must(err)
		environments[n] = string(environment)
		e.write(fmt.Sprintf("environments/%d.json", n), environments[n], 0o644)
	}
	e.Must(os.Mkdir(e.home+"/packages", 0o777))
	e.Must(os.Chmod(e.home+"/packages", 0o777))
	e.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: ray, labels: {app: ray}}
spec:
  containers: [{name: ray, image: %q, command: [sleep, infinity], volumeMounts: [{name: lab, mountPath: /lab}]}]
  volumes: [{name: lab, hostPath: {path: %q}}]`, RayImage, e.home))
	e.AwaitReadyPods("app=ray", 1)
	_, err := e.Exec("ray", "python", "/lab/pack.py")
	e.Must(err)

	packer := pack.Packer{LookupEnv: func(string) (string, bool) { return "", false }, Warn: func(string) {}}
	var files, refused int
	for n := range folders {
		theirs, err := os.ReadFile(fmt.Sprintf("%s/packages/%d.zip", e.home, n))
		e.Must(err)
		want, err := members(theirs)
		e.Must(err)
		ours, err := packer.Prepare(t.Context(), environments[n], fmt.Sprintf("%s/folders/%d", e.home, n))
		if err != nil && len(want) == 0 && strings.Contains(err.Error(), "nothing would be packed") {
			refused++
			continue
		}
		e.Must(err)
		got, err := members(ours.Packages[0].Content)
		e.Must(err)
		if files += len(want); !cmp.Equal(want, got) {
			t.Errorf("folder %d with %s (-Ray's +ours):\n%s", n, environments[n], cmp.Diff(want, got))
		}
	}
	t.Logf("compared %d files; %d folders of which Ray packs nothing were refused", files, refused)
	if files < folders || refused == 0 {
		t.Error("the folders were not as awkward as they should be")
	}
}
