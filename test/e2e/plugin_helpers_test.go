//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/remora-ray/remora/test/harness"
)

var buildPlugin = sync.OnceValue(func() error {
	_, err := harness.Run(context.Background(), "make", "bin/kubectl-ray")
	return err
})

// A pluginEnv is a user's machine, with a folder to work in and a kubeconfig for the test's namespace.
type pluginEnv struct {
	*Env
	home string
}

func newPluginEnv(t *testing.T) pluginEnv {
	t.Helper()
	e := pluginEnv{NewEnv(t), t.TempDir()}
	e.Must(buildPlugin())
	config, err := clientcmd.LoadFromFile(dev.kubeconfig)
	e.Must(err)
	e.Must(clientcmd.ResolveLocalPaths(config))
	config.Contexts[config.CurrentContext].Namespace = e.Name
	e.Must(clientcmd.WriteToFile(*config, filepath.Join(e.home, ".kube", "config")))
	return e
}

func (e pluginEnv) step(name string, test func(pluginEnv)) {
	e.T.(*testing.T).Run(name, func(t *testing.T) { test(pluginEnv{e.For(t), e.home}) })
}

// write makes a file and its folders below the user's home.
func (e pluginEnv) write(name, content string, mode os.FileMode) {
	e.T.Helper()
	name = filepath.Join(e.home, name)
	e.Must(os.MkdirAll(filepath.Dir(name), 0o755))
	e.Must(os.WriteFile(name, []byte(content), mode))
}

// misspeltImage names an image that its registry lacks. That registry is the test's, on the node's loopback.
func (e pluginEnv) misspeltImage() string {
	e.T.Helper()
	listener, err := onNodeNetwork(func() (net.Listener, error) {
		return new(net.ListenConfig).Listen(e.T.Context(), "tcp", "127.0.0.1:0")
	})
	e.Must(err)
	registry := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.NotFoundHandler()}}
	registry.Start()
	e.T.Cleanup(registry.Close)
	return listener.Addr().String() + "/rayproject/rey:2.54.0"
}

type process struct {
	pluginEnv
	cmd            *exec.Cmd
	stdout, stderr harness.Transcript
}

func (e pluginEnv) launch(path, program string, args ...string) *process {
	e.T.Helper()
	ctx, cancel := context.WithTimeout(e.T.Context(), e.Timeout)
	p := &process{pluginEnv: e, cmd: exec.CommandContext(ctx, program, args...)}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = e.home, &p.stdout, &p.stderr
	// A local RAY_ADDRESS must not redirect anything.
	p.cmd.Env = []string{"HOME=" + e.home, "PATH=" + path, "RAY_ADDRESS=not an address"}
	p.cmd.SysProcAttr, p.cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, 10*time.Second
	p.cmd.Cancel = func() error { return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }
	e.Must(p.cmd.Start())
	e.T.Cleanup(cancel)
	return p
}

// start runs the plugin with no other program within reach.
func (e pluginEnv) start(args ...string) *process {
	e.T.Helper()
	return e.launch("", harness.Path("bin/kubectl-ray"), args...)
}

// expect waits for the process to end with a status, and for these texts on either stream.
func (p *process) expect(status int, texts ...string) *process {
	p.T.Helper()
	_ = p.cmd.Wait() // The status says more.
	printed := p.stdout.String() + p.stderr.String()
	p.T.Logf("%s\n%s", strings.Join(p.cmd.Args[1:], " "), harness.Tail(printed, 40))
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.T.Fatalf("the exit status is %d, want %d", got, status)
	}
	for _, text := range texts {
		if !strings.Contains(printed, text) {
			p.T.Errorf("it did not print %q", text)
		}
	}
	return p
}

// run runs the plugin, which must succeed, and returns its standard output.
func (e pluginEnv) run(args ...string) string {
	e.T.Helper()
	return e.start(args...).expect(0).stdout.String()
}

// await waits until the process has printed a match, and returns its last group.
func (p *process) await(pattern string) string {
	p.T.Helper()
	var match []string
	p.Within(2*time.Minute).Eventually("the plugin to print "+pattern, func() error {
		printed := p.stdout.String() + p.stderr.String()
		if match = regexp.MustCompile(pattern).FindStringSubmatch(printed); match == nil {
			return fmt.Errorf("it has printed:\n%s", printed)
		}
		return nil
	})
	return match[len(match)-1]
}

func (p *process) interrupt() *process {
	p.T.Helper()
	p.Must(p.cmd.Process.Signal(os.Interrupt))
	return p
}
