package integration

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/remora-ray/remora/internal/plugin"
	"github.com/remora-ray/remora/test/browser"
)

// startConsoleCommand returns the first line that the command prints, and a Ctrl-C that returns its status.
func (e *Env) startConsoleCommand(flags ...string) (line string, interrupt func() int) {
	e.T.Helper()
	ctx, cancel := context.WithCancel(e.T.Context())
	reader, writer, err := os.Pipe()
	e.Must(err)
	e.T.Cleanup(func() { _ = reader.Close() })
	status := make(chan int, 1)
	go func() {
		defer writer.Close()
		args := append([]string{"console", "--kubeconfig", plane.adminKubeconfig(), "--namespace", e.Name}, flags...)
		status <- plugin.Main(ctx, args, strings.NewReader(""), writer, writer)
	}()
	line, err = bufio.NewReader(reader).ReadString('\n')
	e.Must(err)
	return strings.TrimSpace(line), func() int {
		cancel()
		return <-status
	}
}

func TestConsoleCommandPrintsItsAddressFirstAndKeepsTheSecretOutOfArguments(t *testing.T) {
	env := NewEnv(t)
	env.Apply(jobManifest())
	programs := t.TempDir()
	calls := filepath.Join(programs, "calls")
	const recordCall = "#!/bin/sh\necho \"$@\" >>\"${0%/*}/calls\"\n"
	env.Must(os.WriteFile(filepath.Join(programs, "xdg-open"), []byte(recordCall), 0o700))
	t.Setenv("PATH", programs+string(os.PathListSeparator)+os.Getenv("PATH"))

	quiet, interrupt := env.startConsoleCommand("--no-browser")
	match := regexp.MustCompile(`^http://(127\.0\.0\.1:\d+)/\w{26}/$`).FindStringSubmatch(quiet)
	if match == nil {
		t.Fatalf("the first line is %q", quiet)
	}
	_, port, _ := net.SplitHostPort(match[1])
	line, end := env.startConsoleCommand("--port", port)
	if end() == 0 || !strings.Contains(line, "address already in use") {
		t.Errorf("on a port that is taken it says %q", line)
	}
	if status := interrupt(); status != 0 {
		t.Errorf("Ctrl-C gave the status %d", status)
	}

	address, interrupt := env.startConsoleCommand()
	var opened []byte
	env.Eventually("a browser to be opened", func() (err error) {
		if opened, err = os.ReadFile(calls); err == nil && len(opened) == 0 {
			err = io.EOF
		}
		return err
	})
	file, once := strings.CutPrefix(strings.TrimSpace(string(opened)), "file://")
	if info, err := os.Stat(file); !once || err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the browser was given %q, want one private file: %v", opened, err)
	}
	page := browser.Open(env.Namespace, "file://"+file)
	page.Until("the file to lead to the console", `url => location.href === url`, address)
	page.See(".rows a", "train")
	interrupt()
	if _, err := os.Stat(file); err == nil {
		t.Errorf("%s is left behind", file)
	}
}
