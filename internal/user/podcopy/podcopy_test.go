package podcopy

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/remotecommand"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inFolder plays a container with this machine's sh and tar.
func inFolder(home string, warnings *[]string) Copier {
	return Copier{
		Warn: func(format string, args ...any) { *warnings = append(*warnings, fmt.Sprintf(format, args...)) },
		Exec: func(ctx context.Context, command []string, streams remotecommand.StreamOptions) error {
			cmd := exec.CommandContext(ctx, command[0], command[1:]...)
			cmd.Dir, cmd.Env = home, append(os.Environ(), "HOME="+home)
			cmd.Stdin, cmd.Stdout, cmd.Stderr = streams.Stdin, streams.Stdout, streams.Stderr
			return cmd.Run()
		},
	}
}

// tree describes all that is in a folder.
func tree(t *testing.T, root string) map[string]string {
	t.Helper()
	found := map[string]string{}
	must(t, filepath.Walk(root, func(file string, info fs.FileInfo, err error) error {
		if err != nil || file == root {
			return err
		}
		content, _ := os.ReadFile(file)
		if target, err := os.Readlink(file); err == nil {
			content = []byte(target)
		}
		found[strings.TrimPrefix(file, root+"/")] = fmt.Sprintf("%v %q", info.Mode(), content)
		return nil
	}))
	return found
}

func TestAFolderComesBackAsItWent(t *testing.T) {
	local, pod := t.TempDir(), t.TempDir()
	source := filepath.Join(local, "-my data")
	must(t, os.MkdirAll(source+"/sub/empty", 0o751))
	modes := map[string]fs.FileMode{"run.sh": 0o777, "sub/é $(x)\n": 0o400, strings.Repeat("n", 200): 0o640}
	for name, mode := range modes {
		must(t, os.WriteFile(filepath.Join(source, name), []byte("\x00\xff\r\n"+doneMark), 0o600))
		must(t, os.Chmod(filepath.Join(source, name), mode))
	}
	must(t, os.Symlink("../run.sh", source+"/sub/link"))
	var warnings []string
	c := inFolder(pod, &warnings)

	for destination, arrives := range map[string]string{"": "-my data", "~/new/": "new/-my data", "-other": "-other"} {
		up, err := c.Upload(t.Context(), source, destination)
		must(t, err)
		back := filepath.Join(t.TempDir(), "back")
		down, err := c.Download(t.Context(), arrives, back)
		must(t, err)
		for _, copied := range []string{filepath.Join(pod, arrives), back} {
			if diff := cmp.Diff(tree(t, source), tree(t, copied)); diff != "" {
				t.Errorf("by way of %q, %s differs:\n%s", destination, copied, diff)
			}
		}
		if want := (Total{3, 48}); up != want || down != want || len(warnings) > 0 {
			t.Errorf("sent %v and got %v, want %v; warnings: %q", up, down, want, warnings)
		}
	}

	into := t.TempDir()
	must(t, os.WriteFile(into+"/run.sh", []byte("older"), 0o600))
	must(t, os.WriteFile(into+"/mine", []byte("kept"), 0o600))
	_, fileErr := c.Upload(t.Context(), source+"/sub/link", "renamed")
	_, backErr := c.Download(t.Context(), "renamed", into)
	_, contentErr := c.Download(t.Context(), "-other/.", into)
	must(t, errors.Join(fileErr, backErr, contentErr))
	want := tree(t, source)
	want["mine"], want["renamed"] = `-rw------- "kept"`, want["run.sh"]
	if diff := cmp.Diff(want, tree(t, into)); diff != "" {
		t.Errorf("a folder that existed differs:\n%s", diff)
	}
}

func TestACopyThatCannotBeMadeSaysWhy(t *testing.T) {
	local, pod := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(pod+"/file", []byte("kept"), 0o600))
	c := inFolder(pod, new([]string))
	_, missing := c.Download(t.Context(), "nothing", local)
	_, overFile := c.Upload(t.Context(), local, "file")
	_, belowFile := c.Upload(t.Context(), local, "file/x")
	for want, err := range map[string]error{"No such file": missing, "is a file": overFile, "mkdir": belowFile} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if got := tree(t, pod)["file"]; got != `-rw------- "kept"` || len(tree(t, local)) > 0 {
		t.Errorf("the pod's file is %s, and the local folder has %v", got, tree(t, local))
	}
	c.Exec = func(context.Context, []string, remotecommand.StreamOptions) error { return nil }
	if _, err := c.Upload(t.Context(), local, "x"); !errors.Is(err, errCutShort) {
		t.Errorf("an upload that got no answer gave %v", err)
	}
}

func TestNothingThatAPodSendsLeadsOutOfTheFolder(t *testing.T) {
	folder := tar.Header{Name: "./", Typeflag: tar.TypeDir, Mode: 0o755}
	file := func(name string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o4644} }
	link := func(kind byte, name, to string) tar.Header {
		return tar.Header{Name: name, Typeflag: kind, Linkname: to}
	}
	for name, c := range map[string]struct {
		members []tar.Header
		end     string
		// want is what arrives, or nil for a failure.
		want map[string]string
	}{
		"a name that climbs": {[]tar.Header{folder, file("../mine")}, doneMark, nil},
		"a second file":      {[]tar.Header{file("a"), file("mine")}, doneMark, nil},
		"through a link":     {[]tar.Header{folder, link(tar.TypeSymlink, "up", ".."), file("up/mine")}, doneMark, nil},
		"a hard link":        {[]tar.Header{folder, link(tar.TypeLink, "a", "../mine")}, doneMark, nil},
		"a stream that ends": {[]tar.Header{folder, file("a")}, "", nil},
		"links that climb": {
			[]tar.Header{
				folder, file("a"), link(tar.TypeSymlink, "up", "here/.."), link(tar.TypeSymlink, "here", "."),
				link(tar.TypeSymlink, "root", "/"),
			},
			doneMark, map[string]string{"to": `drwxr-xr-x ""`, "to/a": `-rw-r--r-- ""`, "to/here": `Lrwxrwxrwx "."`},
		},
	} {
		var sent bytes.Buffer
		archive := tar.NewWriter(&sent)
		for _, member := range c.members {
			must(t, archive.WriteHeader(&member))
		}
		must(t, archive.Close())
		copier := Copier{Warn: t.Logf, Exec: func(_ context.Context, _ []string, to remotecommand.StreamOptions) error {
			_, err := to.Stdout.Write(append(sent.Bytes(), c.end...))
			return err
		}}
		local := t.TempDir()
		must(t, os.WriteFile(local+"/mine", []byte("kept"), 0o600))
		_, err := copier.Download(t.Context(), "x", local+"/to")
		got := tree(t, local)
		if (err == nil) != (c.want != nil) || got["mine"] != `-rw------- "kept"` {
			t.Errorf("%s: got %v, and %v", name, err, got)
		}
		if delete(got, "mine"); len(got)+len(c.want) > 0 && !cmp.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
