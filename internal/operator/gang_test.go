package operator

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/operator/config"
)

func TestOneSchedulerIsChosenAndMustBeInstalled(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/apis/scheduling.k8s.io/v1alpha2" && r.URL.Path != "/apis/scheduling.volcano.sh/v1beta1" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"resources": [{"kind": "Workload"}, {"kind": "PodGroup"}]}`)
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "config.yaml")
	const text = "apiVersion: config.ray.io/v1alpha1\nkind: Configuration\nbatchScheduler: yunikorn"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}

	for args, want := range map[string]string{
		"--batch-scheduler= --enable-batch-scheduler=false":             "<nil>",
		"--batch-scheduler=kai-scheduler":                               "gang.KAI",
		"--enable-batch-scheduler":                                      "gang.Volcano",
		"--config=" + file:                                              "gang.YuniKorn",
		"--feature-gates=KubernetesWAS=true":                            `gang.Native{Version:"v1alpha2"}`,
		"--batch-scheduler=scheduler-plugins":                           "no PodGroups of scheduling.x-k8s.io/v1alpha1",
		"--batch-scheduler=vulcan":                                      "must be volcano, yunikorn",
		"--batch-scheduler=volcano --enable-batch-scheduler":            "exclude each other",
		"--batch-scheduler=yunikorn --feature-gates=KubernetesWAS=true": "exclude each other",
	} {
		s, err := config.Parse(config.Command{}, strings.Fields(args), func(string) string { return "" }, io.Discard)
		if err == nil {
			err = findScheduler(&rest.Config{Host: server.URL}, s)
		}
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%#v", s.Scheduler)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}

func TestTheCacheKeepsAPodsGang(t *testing.T) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{raypod.AnnotationVolcanoGroup: "g"}},
		Spec:       corev1.PodSpec{SchedulingGroup: &corev1.PodSchedulingGroup{PodGroupName: new("g")}},
	}
	stripped, err := raypod.Strip(pod)
	if pod = stripped.(*corev1.Pod); err != nil || len(pod.Annotations) != 1 || pod.Spec.SchedulingGroup == nil {
		t.Errorf("got %+v, %v", pod, err)
	}
}
