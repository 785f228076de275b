//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// greeter is the RayService of both examples.
const greeter = "greeter"

func greeterConfig(importPath, greeting string, replicas int) string {
	const config = "applications:\n" +
		"- {name: greeter, import_path: %q, args: {greeting: %q}, deployments: [{name: Greeter, num_replicas: %d}]}\n"
	return fmt.Sprintf(config, importPath, greeting, replicas)
}

// release edits the service so that it needs a new cluster, which answers with this greeting.
func release(spec *rayv1.RayServiceSpec, greeting string, replicas int) {
	spec.ServeConfigV2 = greeterConfig("greeter:build", greeting, replicas)
	spec.RayClusterSpec.HeadGroupSpec.Template.Annotations = map[string]string{"release": greeting}
}

func (e *Env) editGreeter(edit func(*rayv1.RayServiceSpec)) *rayv1.RayService {
	e.T.Helper()
	return harness.Edit(e.Namespace, greeter, func(service *rayv1.RayService) { edit(&service.Spec) })
}

func (e *Env) awaitGreeter(what string, done func(*rayv1.RayServiceStatuses) bool) *rayv1.RayServiceStatuses {
	e.T.Helper()
	return e.AwaitService(greeter, what, done)
}

// awaitGreeterSteady waits until the service is ready with one cluster, and returns that cluster's name.
func (e *Env) awaitGreeterSteady() string {
	e.T.Helper()
	active := e.awaitGreeter("be ready with one cluster", func(status *rayv1.RayServiceStatuses) bool {
		return meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionReady) &&
			meta.IsStatusConditionFalse(status.Conditions, rayv1.ConditionUpgradeInProgress)
	}).ActiveServiceStatus.RayClusterName
	e.AwaitPods(fmt.Sprintf("%s,%[1]s!=%s", rayv1.LabelCluster, active), 0)
	return active
}

func (e *Env) serveURL() string {
	e.T.Helper()
	service := harness.Get[corev1.Service](e.Namespace, greeter+"-serve-svc")
	return "http://" + net.JoinHostPort(service.Spec.ClusterIP, "8000")
}

// httpGet sends one request on a connection of its own, and never repeats it.
func httpGet(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	client := http.Client{
		Transport: &http.Transport{DialContext: Dial, DisableKeepAlives: true}, Timeout: 30 * time.Second,
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

func (e *Env) awaitGreeting(url, want string) {
	e.T.Helper()
	e.Within(time.Minute).Eventually("the greeting "+want, func() error {
		got, err := httpGet(e.T.Context(), url)
		if err == nil && got != want {
			err = fmt.Errorf("it is %q", got)
		}
		return err
	})
}

// load sends twenty requests a second while scenario runs.
func (e *Env) load(url string, scenario func()) (answers map[string]int, failures []string) {
	e.T.Helper()
	answers = map[string]int{}
	var (
		mu       sync.Mutex
		requests sync.WaitGroup
	)
	send := func() {
		sent := time.Now()
		answer, err := httpGet(e.T.Context(), url)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			failures = append(failures, sent.Format("15:04:05.000 ")+err.Error())
		} else {
			answers[answer]++
		}
	}
	ctx, stop := context.WithCancel(e.T.Context())
	defer stop()
	requests.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
			requests.Go(send)
		}
	})
	scenario()
	stop()
	requests.Wait()

	e.T.Logf("answers: %v; failures: %d", answers, len(failures))
	return answers, failures
}

// underLoad is load in which no request may fail, and the answers must be exactly these greetings.
func (e *Env) underLoad(url string, greetings []string, scenario func()) {
	e.T.Helper()
	answers, failures := e.load(url, scenario)
	if len(failures) > 0 {
		e.T.Errorf("%d requests failed, the first: %s; the last: %s", len(failures), failures[0],
			failures[len(failures)-1])
	}
	if got := slices.Sorted(maps.Keys(answers)); !slices.Equal(got, slices.Sorted(slices.Values(greetings))) {
		e.T.Errorf("the answers were %v, want %v", got, greetings)
	}
}
