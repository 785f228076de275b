//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/test/harness"
)

// nodeIP is the node's address on its private network.
const nodeIP = "10.200.0.1"

func (e *Env) serverPod() *corev1.Pod {
	e.T.Helper()
	var pods corev1.PodList
	e.Eventually("one server", func() error {
		err := dev.admin.List(e.T.Context(), &pods, client.HasLabels{history.LabelServer})
		if err == nil && len(pods.Items) != 1 {
			return fmt.Errorf("there are %d", len(pods.Items))
		}
		return err
	})
	return &pods.Items[0]
}

// killServer ends it as `kill -9` does, and waits until the kubelet has started it again.
func (e *Env) killServer() {
	e.T.Helper()
	killed := e.serverPod().Status.ContainerStatuses[0]
	_, err := hackCluster(e.T.Context(), "ctr", "tasks", "kill", "--signal", "KILL",
		strings.TrimPrefix(killed.ContainerID, "containerd://"))
	e.Must(err)
	e.Eventually("the server to run again", func() error {
		if now := e.serverPod().Status.ContainerStatuses[0]; now.RestartCount == killed.RestartCount || !now.Ready {
			return fmt.Errorf("it is %+v", now.State)
		}
		return nil
	})
}

func (e *Env) request(method, address, body string) (status int, reply string, _ error) {
	request, err := http.NewRequestWithContext(e.T.Context(), method, address, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	response, err := e.HTTPClient(5 * time.Second).Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// awaitStoreUp waits for the value that the alert goes by.
func (e *Env) awaitStoreUp(value int) {
	e.T.Helper()
	want := fmt.Sprintf("\nremora_history_store_up %d\n", value)
	e.Eventually("the metric"+want, func() error {
		_, metrics, err := e.request(http.MethodGet, "http://"+e.serverPod().Status.PodIP+":8080/metrics", "")
		if err == nil && !strings.Contains(metrics, want) {
			return errors.New("it has another value")
		}
		return err
	})
}

// onNode runs a command in the node's namespaces, and returns a function that runs another to undo it.
func (e *Env) onNode(command, undo string) func() {
	e.T.Helper()
	_, err := hackCluster(e.T.Context(), "exec", "sh", "-c", command)
	e.Must(err)
	e.T.Cleanup(func() { _, _ = hackCluster(context.Background(), "exec", "sh", "-c", undo) }) // It may be undone.
	return func() {
		_, err := hackCluster(e.T.Context(), "exec", "sh", "-c", undo)
		e.Must(err)
	}
}

func (e *Env) reject(rule string) (undo func()) {
	rule += " -j REJECT --reject-with tcp-reset"
	return e.onNode("iptables --wait -I "+rule, "iptables --wait -D "+rule)
}

// runNightThroughTrouble kills the server in the first attempt, and breaks its store in the second. A whole
// other job runs meanwhile.
func runNightThroughTrouble(t *testing.T, cli pluginEnv, breakStore func() (mend func())) {
	t.Helper()
	n := runNight(t, cli, func(attempt int) {
		if attempt == 1 {
			// A new SeaweedFS holds its first writes for many seconds, and the server must have something to resume.
			cli.Eventually("a line to be stored", func() error {
				return cli.start("history", "search", "night", "line 000000 of").cmd.Wait()
			})
			cli.killServer()
			return
		}
		mend := breakStore()
		cli.awaitStoreUp(0)
		other := newJobEnvIn(t, cli.Env)
		other.end("meanwhile", 0)
		other.create("meanwhile", rayv1.HTTPMode, func(job *rayv1.RayJob) { job.Spec.ShutdownAfterJobFinishes = true })
		job := other.awaitState("meanwhile", rayv1.JobDeploymentStatusComplete)
		harness.AwaitGone[rayv1.RayCluster](cli.Namespace, job.Status.RayClusterName)
		cli.Delete(job)
		mend()
		cli.awaitStoreUp(1)
	})
	cli.killServer() // What follows is read from the store alone.
	cli.Eventually("the server to answer", func() error { return cli.start("history").cmd.Wait() })
	cli.start("job", "logs", "meanwhile").expect(0, "meanwhile has started", "meanwhile is ending")
	n.expectDownloadWithoutSecrets()
	n.expectInChromium()
	n.expectOnlyViewersRead()
}

func TestHistoryOnAVolumeSurvivesAKillAndAFullDisk(t *testing.T) {
	cli := newPluginEnv(t)
	cli.Operator.SetValues("server.store.url=file:///small", "server.maxSize=32Mi",
		"server.extraVolumes[0].name=small", "server.extraVolumes[0].emptyDir.medium=Memory",
		"server.extraVolumes[0].emptyDir.sizeLimit=64Mi",
		"server.extraVolumeMounts[0].name=small", "server.extraVolumeMounts[0].mountPath=/small")
	runNightThroughTrouble(t, cli, func() func() {
		filler := filepath.Join(filepath.Dir(dev.kubeconfig), "kubelet/pods", string(cli.serverPod().UID),
			"volumes/kubernetes.io~empty-dir/small/filler")
		return cli.onNode("head -c 65M /dev/zero >"+filler+"; test -s "+filler, "rm "+filler)
	})
}

func TestHistoryOnS3SurvivesAKillAndALostConnection(t *testing.T) {
	cli := newPluginEnv(t)
	cli.startS3()
	cli.Operator.SetValues(
		"server.store.url=s3://"+harness.S3Bucket+"?region=none&use_path_style=true&endpoint=http://"+nodeIP+":8333",
		"server.env[0].name=AWS_ACCESS_KEY_ID", "server.env[0].value="+harness.S3AccessKey,
		"server.env[1].name=AWS_SECRET_ACCESS_KEY", "server.env[1].value="+harness.S3SecretKey)
	runNightThroughTrouble(t, cli, func() func() { return cli.reject("INPUT -p tcp --dport 8333") })
}

// startS3 runs SeaweedFS on the node's network, and makes its bucket.
func (e *Env) startS3() {
	e.T.Helper()
	weed, err := harness.Seaweed(e.T.Context(), e.T.TempDir(), nodeIP, "nsenter", "--net="+dev.netns)
	e.Must(err)
	var log harness.Transcript
	weed.Stdout, weed.Stderr = &log, &log
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		runtime.LockOSThread() // Its signal comes with the end of this thread, which Dial could bring about.
		fmt.Fprintln(&log, weed.Run())
	}()
	e.T.Cleanup(func() { <-ended }) // The end of the test's context kills it.
	probe := "http://" + nodeIP + ":8888/buckets/" + harness.S3Bucket + "/probe"
	e.Eventually("SeaweedFS to take a file", func() error {
		status, reply, err := e.request(http.MethodPut, probe, "1")
		if status != http.StatusCreated {
			return errors.Join(err, fmt.Errorf("%d %s\n%s", status, reply, harness.Tail(log.String(), 5)))
		}
		return nil
	})
}

// runAndDelete runs a job that leaves no copy of its log in Kubernetes.
func runAndDelete(t *testing.T, cli pluginEnv, name string) {
	t.Helper()
	env := newJobEnvIn(t, cli.Env)
	env.create(name, rayv1.HTTPMode, func(job *rayv1.RayJob) {
		job.Spec.Entrypoint += "; seq -f 'step %g' 300000"
		job.Spec.ShutdownAfterJobFinishes = true
	})
	env.awaitRunning(name, 1)
	env.end(name, 0)
	env.Delete(env.awaitState(name, rayv1.JobDeploymentStatusComplete))
	env.AwaitPods("", 0)
	read := cli.start("job", "logs", name)
	env.Must(read.cmd.Wait())
	log := read.stdout.String()
	if strings.Count(log, "\nstep ") != 300_000 || !strings.HasSuffix(log, "\nstep 300000\n") ||
		strings.Contains(read.stderr.String(), "warning") {
		t.Errorf("the log is not whole: %s\n%s", read.stderr.String(), harness.Tail(log, 5))
	}
	cli.start("history", "logs", name, "gcs_server.out").expect(0, "GcsServer")
}

func TestEachRaysLogsComeThroughTheHeadIfItsAgentIsBarred(t *testing.T) {
	cli := newPluginEnv(t)
	cli.reject("FORWARD -p tcp --dport 52365") // The kubelet's probes are not forwarded.
	runAndDelete(t, cli, "barred")
}

func TestHistoryIsRecordedThroughTheAPIServersProxy(t *testing.T) {
	cli := newPluginEnv(t)
	cli.Operator.SetValues("useKubernetesProxy=true")
	cli.reject("FORWARD -p tcp -m multiport --dports 8265,52365")
	runAndDelete(t, cli, "proxied")
}

func TestHistoryNamesWhatEndedAHeadThatNeverServedALog(t *testing.T) {
	cli := newPluginEnv(t)
	env := newJobEnvIn(t, cli.Env)
	spec := env.headOnly()
	head := &spec.HeadGroupSpec.Template.Spec.Containers[0]
	head.Command = []string{`echo "loading the model"; exec python -c 'b"x" * (2 << 30)'`}
	head.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("200Mi")}
	env.createShared(spec)
	env.Eventually("the loss of the head", func() error {
		if listed := cli.runUnlogged("history"); !strings.Contains(listed, "OOMKilled") {
			return fmt.Errorf("history has:\n%s", listed)
		}
		return nil
	})
	env.Delete(harness.Get[rayv1.RayCluster](env.Namespace, "shared"))
	env.AwaitPods("", 0)
	cli.start("history", "show", "shared").expect(0, "Deleted", "a head was lost: OOMKilled (exit code 137)")
	cli.start("history", "search", "shared", "loading the").expect(0, "container.log:1:loading the model")
}
