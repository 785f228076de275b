package raywatch_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/model/rayquery"
)

func TestATokenThatIsSetByHandIsSentOrItsLackIsExplained(t *testing.T) {
	const mode = "{name: RAY_AUTH_MODE, value: token}"
	secrets := lookupIn(
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "mine"}, Data: map[string][]byte{
			"word": []byte("hunter2\n"), "RAY_AUTH_TOKEN": []byte("hunter2"),
		}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "cloud"}},
	)
	for _, test := range []struct{ container, required, failure string }{
		{"env: [" + mode + ", {name: RAY_AUTH_TOKEN, value: hunter2}]", "hunter2", ""},
		{"env: [{name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: mine, key: word}}}]", "hunter2", ""},
		{"envFrom: [{secretRef: {name: mine}}, {secretRef: {name: cloud}}]", "hunter2", ""},
		{"envFrom: [{secretRef: {name: cloud}}, {secretRef: {name: absent}}]", "", ""},
		{"env: [" + mode + ", {name: RAY_AUTH_TOKEN_PATH, value: /vault/token}]", "", ""},
		{
			"env: [" + mode + ", {name: RAY_AUTH_TOKEN_PATH, value: /vault/token}]", "hunter2",
			"Ray requires a token (HTTP 401): the head takes its token from the file that RAY_AUTH_TOKEN_PATH names",
		},
	} {
		withIdleFixture(t, func(o *raywatch.Options, _ *fixture) { o.ReadToken = secrets.ReadToken },
			func(t *testing.T, f *fixture) {
				object := &rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "c", UID: cluster.UID}}
				containers := &object.Spec.HeadGroupSpec.Template.Spec.Containers
				if err := yaml.UnmarshalStrict([]byte("[{"+test.container+"}]"), containers); err != nil {
					t.Fatal(err)
				}
				f.ray.SetToken(test.required)
				f.start()
				want := rayquery.JobWant{Cluster: rayquery.ClusterOf(object), ID: "j"}
				f.WatchJob(owner, want)
				f.advance(3 * time.Second)
				answer := f.Job(owner, cluster.UID, "j")
				if !strings.HasPrefix(answer.Error, test.failure) || answer.Unknown() != (test.failure == "") {
					t.Errorf("%s: got %+v", test.container, answer)
				}
				if printed := fmt.Sprintf("%v %+v", want, answer); strings.Contains(printed, "hunter2") {
					t.Errorf("the token is printed in %s", printed)
				}
			})
	}
}
